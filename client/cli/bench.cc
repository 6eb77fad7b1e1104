#include <algorithm>
#include <atomic>
#include <chrono>
#include <cmath>
#include <csignal>
#include <thread>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/exit_code.h"
#include "client/cli/invocation.h"
#include "kernels/core/scanner.h"
#include "kernels/core/status_macros.h"

namespace tensord::cli {
namespace {

using Clock = std::chrono::steady_clock;

std::atomic<bool> interrupted = false;

// A second signal ends the program.
void Interrupt(int signal) {
  interrupted = true;
  std::signal(signal, SIG_DFL);
}

struct Tally {
  void Add(const Tally& other) {
    milliseconds.insert(milliseconds.end(), other.milliseconds.begin(), other.milliseconds.end());
    failed += other.failed;
    first_error.Update(other.first_error);
  }

  int64_t calls() const { return std::ssize(milliseconds) + failed; }

  // By nearest rank. Requires that `milliseconds` is sorted.
  double Percentile(double percent) const {
    if (milliseconds.empty()) return 0;
    const double rank = std::ceil(percent * static_cast<double>(milliseconds.size()) / 100);
    return milliseconds[static_cast<size_t>(rank) - 1];
  }

  std::vector<float> milliseconds;  // Of the calls that succeeded.
  int64_t failed = 0;
  absl::Status first_error;
};

template <class Call>
Tally Repeat(const Call& call, Clock::time_point start, std::chrono::nanoseconds duration) {
  Tally tally;
  Clock::time_point now = Clock::now();
  do {
    const Clock::time_point before = now;
    const absl::Status status = call().status();
    now = Clock::now();
    if (status.ok()) {
      tally.milliseconds.push_back(std::chrono::duration<float, std::milli>(now - before).count());
    } else {
      ++tally.failed;
      tally.first_error.Update(status);
    }
  } while (now - start < duration && !interrupted);
  return tally;
}

void Print(const Tally& tally, double seconds, int64_t bytes_per_call, Format format) {
  const double rate = static_cast<double>(tally.milliseconds.size()) / seconds;
  const auto byte_rate = static_cast<int64_t>(rate * static_cast<double>(bytes_per_call));
  if (format == Format::kJson) {
    absl::PrintF(R"({"calls":%d,"failed":%d,"seconds":%.3f,"calls_per_second":%.2f,)"
                 R"("bytes_per_second":%d,"latency_ms":{"p50":%.4f,"p90":%.4f,"p99":%.4f,)"
                 R"("max":%.4f},"first_error":%s})"
                 "\n",
                 tally.calls(), tally.failed, seconds, rate, byte_rate, tally.Percentile(50),
                 tally.Percentile(90), tally.Percentile(99), tally.Percentile(100),
                 tally.failed > 0 ? FormatString(tally.first_error.ToString()) : "null");
    return;
  }
  absl::PrintF("calls       %d in %.2f s, %d failed\n", tally.calls(), seconds, tally.failed);
  absl::PrintF("throughput  %.1f calls/s, %s/s of tensors in and out\n", rate,
               FormatBytes(byte_rate));
  absl::PrintF("latency     p50 %.3f ms, p90 %.3f ms, p99 %.3f ms, max %.3f ms\n",
               tally.Percentile(50), tally.Percentile(90), tally.Percentile(99),
               tally.Percentile(100));
}

}  // namespace

absl::Status Bench(const client::Client& client, const CommandLine& line) {
  ASSIGN_OR_RETURN(const Invocation invocation,
                   ParseInvocation(client, line.call, Words(line.words).subspan(1)));
  ASSIGN_OR_RETURN(const client::Named<Tensor> inputs, LoadInputs(invocation));
  const auto call = [&] { return client.Execute(invocation.computation, inputs, line.call); };

  std::signal(SIGINT, Interrupt);

  // The first call is not timed. It connects, and shows whether the call is valid.
  ASSIGN_OR_RETURN(const client::Outputs outputs, call());
  int64_t bytes_per_call = 0;
  for (const auto& [name, tensor] : inputs) bytes_per_call += tensor.bytes();
  for (const Tensor& tensor : outputs.tensors) bytes_per_call += tensor.bytes();

  std::vector<Tally> tallies(line.concurrency);
  const Clock::time_point start = Clock::now();
  {
    std::vector<std::jthread> callers;
    callers.reserve(tallies.size());
    for (Tally& tally : tallies) {
      callers.emplace_back([&] { tally = Repeat(call, start, line.duration); });
    }
  }
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();

  Tally total;
  for (const Tally& tally : tallies) total.Add(tally);
  std::ranges::sort(total.milliseconds);
  Print(total, seconds, bytes_per_call, line.ResultFormat());
  return Within(absl::StrFormat("%d calls failed, such as", total.failed), total.first_error);
}

}  // namespace tensord::cli
