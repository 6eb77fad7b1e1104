#include "server/rpc/receive.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/strings/numbers.h"
#include "proto/methods.h"
#include "proto/tensor_codec.h"

namespace tensord {
namespace {

// A request that has arrived unannounced may wait for memory only if it is this small: until it is
// admitted, the budget does not count it.
constexpr int64_t kMaxUncountedBytes = 128 << 10;

absl::StatusOr<std::optional<int64_t>> DeclaredBytes(const GrpcCall& call) {
  const std::optional<std::string_view> header = call.Header(kRequestBytesHeader);
  if (!header) return std::optional<int64_t>();
  int64_t bytes = 0;
  if (!absl::SimpleAtoi(ToAbsl(*header), &bytes) || bytes < 0) {
    return InvalidArgument("%s must be a number of bytes, got %s", kRequestBytesHeader,
                           Quote(*header));
  }
  return std::optional(bytes);
}

}  // namespace

Task<absl::StatusOr<MemoryCharge>> ReceiveBytes(GrpcCall& call, const Limits& limits) {
  Job& job = call.job();
  CO_ASSIGN_OR_RETURN(const std::optional<int64_t> declared, DeclaredBytes(call));
  if (declared) CO_RETURN_IF_ERROR(co_await AdmitRequest(job, *declared, limits));
  const bool arrived = co_await call.Read(Call::Wait::kRequest);
  if (!arrived) co_return InvalidArgument("the call ended without a request message");
  const auto bytes = static_cast<int64_t>(call.received().Length());
  if (declared && bytes > *declared) {
    co_return InvalidArgument("%s says %d, and the request takes %d bytes", kRequestBytesHeader,
                              *declared, bytes);
  }
  if (bytes <= kMaxUncountedBytes) CO_RETURN_IF_ERROR(co_await job.Reserve(bytes + kCallBytes));
  co_return MemoryCharge::Make(job.account(), bytes + kCallBytes);
}

absl::InlinedVector<std::string_view, 4> SortedNames(const TensorMap& inputs) {
  absl::InlinedVector<std::string_view, 4> names;
  for (const auto& [name, tensor] : inputs) names.push_back(name);
  std::sort(names.begin(), names.end());
  return names;
}

absl::StatusOr<PendingInput> InspectInput(std::string_view name, const v1::TensorProto& proto,
                                          const Payloads& payloads) {
  absl::StatusOr<TensorSummary> summary = InspectTensor(proto, payloads);
  RETURN_IF_ERROR(About(summary.status(), "input", name));
  return PendingInput{name, std::move(summary->spec), summary->footprint,
                      CopyCost(summary->footprint),
                      [&proto, &payloads](const Environment& environment) {
                        return DecodeTensor(proto, payloads, environment.account, &environment);
                      }};
}

}  // namespace tensord
