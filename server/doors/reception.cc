#include "server/doors/reception.h"

#include <algorithm>
#include <utility>

#include "absl/strings/ascii.h"
#include "kernels/core/utf8.h"
#include "proto/methods.h"
#include "spdlog/spdlog.h"

namespace tensord {
namespace {

constexpr char kTraceHeader[] = "traceparent";

double Milliseconds(Clock::duration time) {
  return std::chrono::duration<double, std::milli>(time).count();
}

// Empty unless it has the form that W3C Trace Context gives it.
std::string_view TraceParent(const Call& call) {
  constexpr std::string_view kForm = "xx-xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx-xxxxxxxxxxxxxxxx-xx";
  const std::string_view header = call.Header(kTraceHeader).value_or("").substr(0, kForm.size());
  const auto fits = [](char given, char form) {
    return form == 'x' ? absl::ascii_isxdigit(given) : given == form;
  };
  return std::ranges::equal(header, kForm, fits) ? header : "";
}

// Without the error's message, which may quote a tensor's values.
std::string AccessRecord(Call& call, Clock::duration latency) {
  const Call::Subject& subject = call.subject();
  const PhaseTimes& times = call.job().meter().times();
  std::string record = absl::StrFormat("method=%s", subject.method);
  if (!subject.kernel.empty()) absl::StrAppendFormat(&record, " kernel=%s", subject.kernel);
  if (!subject.model.empty()) absl::StrAppendFormat(&record, " model=%s", Quote(subject.model));
  absl::StrAppendFormat(&record, " status=%s total_ms=%.3f queue_ms=%.3f compute_ms=%.3f peer=%s",
                        absl::StatusCodeToString(call.status().code()), Milliseconds(latency),
                        Milliseconds(times[Phase::kQueue]), Milliseconds(times[Phase::kCompute]),
                        Quote(call.PeerAddress()));
  if (const std::string_view trace = TraceParent(call); !trace.empty()) {
    absl::StrAppendFormat(&record, " traceparent=%s", trace);
  }
  return record;
}

}  // namespace

Reception::Reception(Supervisor& supervisor, BearerToken* token, Metrics* metrics, bool access_log)
    : supervisor_(supervisor), token_(token), metrics_(metrics) {
  if (!access_log && !spdlog::should_log(spdlog::level::debug)) return;
  access_log_ = spdlog::default_logger()->clone("access");
  access_log_->set_level(spdlog::level::info);
}

void Reception::Serve(std::unique_ptr<Call> call, Access access, Task<absl::Status> handler) {
  Call& served = *call;
  supervisor_.Add(std::move(call));
  const bool is_guarded = token_ != nullptr && access == Access::kWithToken;
  served.Run(is_guarded ? Guard(served, std::move(handler)) : std::move(handler));
}

Task<absl::Status> Reception::Guard(Call& call, Task<absl::Status> handler) {
  CO_RETURN_IF_ERROR(token_->Check(call.Header(kAuthorizationHeader).value_or("")));
  co_return co_await handler;
}

void Reception::Retire(Call& call) {
  const Clock::duration latency = Clock::now() - call.start();
  if (metrics_ != nullptr) {
    metrics_->RecordCall(call.subject().method, call.subject().kernel, call.status().code(),
                         absl::FromChrono(latency));
  }
  if (access_log_ != nullptr) access_log_->info("{}", AccessRecord(call, latency));
  supervisor_.Delete(call);
}

std::string MessageForCaller(const absl::Status& status) {
  // gRPC replaces a status whose escaped message passes 8 KB, and escaping can triple it.
  constexpr size_t kMaxBytes = 2000;
  std::string message = EscapeUnprintable(ToStd(status.message().substr(0, 2 * kMaxBytes)));
  if (message.size() <= kMaxBytes) return message;
  return std::string(Truncate(message, kMaxBytes)) + "...";
}

std::string TimingOf(Call& call) {
  if (call.subject().model.empty() && !call.Header(kTraceHeader)) return "";
  const PhaseTimes& times = call.job().meter().times();
  return absl::StrFormat("queue;dur=%.3f, compute;dur=%.3f", Milliseconds(times[Phase::kQueue]),
                         Milliseconds(times[Phase::kCompute]));
}

}  // namespace tensord
