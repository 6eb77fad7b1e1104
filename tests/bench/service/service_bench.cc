// Times a running tensord against a running echo_server, in interleaved rounds, and prints the
// medians as JSON lines.

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/strings/match.h"
#include "client/cpp/client.h"
#include "proto/tensor_codec.h"
#include "proto/wire.h"
#include "tests/bench/service/raw_caller.h"

ABSL_FLAG(std::string, tensord, "", "The server's address.");
ABSL_FLAG(std::string, echo, "", "The echo's address.");
ABSL_FLAG(std::string, only, "", "Runs the cases whose names contain this.");
ABSL_FLAG(int, rounds, 9, "Rounds for each case.");

namespace tensord::bench {
namespace {

using client::Computation;

constexpr int64_t kMiB = 1 << 20;

double Quantile(std::vector<double> values, double fraction) {
  std::sort(values.begin(), values.end());
  return values[static_cast<size_t>(fraction * static_cast<double>(values.size()))];
}

// The median time of one `action`.
double Time(int repeats, const std::function<void()>& action) {
  std::vector<double> seconds;
  for (int i = 0; i < repeats; ++i) {
    const double start = Now();
    action();
    seconds.push_back(Now() - start);
  }
  return Quantile(seconds, 0.5);
}

bool Selected(const std::string& name) {
  return absl::StrContains(name, absl::GetFlag(FLAGS_only));
}

// Each function runs one round and returns its figure. The first round warms up.
void Compare(const std::string& name, const std::function<double()>& ours,
             const std::function<double()>& echo) {
  if (!Selected(name)) return;
  std::vector<double> our_rounds;
  std::vector<double> echo_rounds;
  for (int round = 0; round <= absl::GetFlag(FLAGS_rounds); ++round) {
    const double our_figure = ours();
    const double echo_figure = echo();
    if (round == 0) continue;
    our_rounds.push_back(our_figure);
    echo_rounds.push_back(echo_figure);
  }
  std::cout << absl::StrFormat(R"({"name": "%s", "seconds": %g, "echo_seconds": %g})", name,
                               Quantile(our_rounds, 0.5), Quantile(echo_rounds, 0.5))
            << '\n'
            << std::flush;
}

Tensor Filled(Shape shape) {
  Tensor tensor = Tensor::Allocate({DType::kFloat32, std::move(shape)}).value();
  float next = 0;
  for (float& value : tensor.mutable_values<float>()) value = next = next < 1000 ? next + 1 : 1;
  return tensor;
}

grpc::ByteBuffer LogRequest(int64_t bytes) {
  v1::ExecuteRequest request;
  request.set_kernel("Log");
  request.set_encoding(v1::ENCODING_RAW);
  (*request.mutable_inputs())["x"] = EncodeTensor(Filled({bytes / 4}));
  return Serialize(request);
}

class ServiceBench {
 public:
  void SingleCalls(const std::string& name, int64_t bytes, int repeats) const {
    if (!Selected(name)) return;
    const grpc::ByteBuffer request = LogRequest(bytes);
    const auto round = [&](const RawCaller& caller) {
      return Time(repeats, [&] {
        if (caller.Execute(request) < bytes) std::abort();
      });
    };
    Compare(name, [&] { return round(tensord_); }, [&] { return round(echo_); });
  }

  void ConcurrentCalls() const {
    constexpr int kCallers = 64;
    constexpr int kCalls = 5000;
    const auto per_call = [&](const RawCaller& caller) {
      return Time(1, [&] { caller.ExecuteConcurrently(small_, kCallers, kCalls); }) / kCalls;
    };
    const auto p99 = [&](const RawCaller& caller) {
      return Quantile(caller.ExecuteConcurrently(small_, kCallers, kCalls), 0.99);
    };
    Compare(
        "64 callers, time per call", [&] { return per_call(tensord_); },
        [&] { return per_call(echo_); });
    Compare("64 callers, p99", [&] { return p99(tensord_); }, [&] { return p99(echo_); });
  }

  void QueuedKernels() const {
    constexpr int kKernels = 10'000;
    const auto ours = [&] {
      client::Session session = client_.OpenSession().value();
      client::TensorId id = session.Put(Filled({16}));
      const client::PreparedId negate = session.Prepare(Computation::Kernel("Neg"), {"x"});
      session.Sync().value();
      const double start = Now();
      for (int i = 0; i < kKernels; ++i)
        session.Release(std::exchange(id, session.Run(negate, {id})));
      if (session.Read(id).value().data<float>()[0] != 1) std::abort();
      return (Now() - start) / kKernels;
    };
    Compare("Small kernel queued in a session", ours,
            [&] { return Time(300, [&] { echo_.Execute(small_); }); });
  }

  void GibibyteBothWays() const {
    const std::string name = "1 GiB up and back";
    if (!Selected(name)) return;
    const Tensor tensor = Filled({1024 * kMiB / 4});
    const grpc::ByteBuffer chunk = LogRequest(kMiB);
    const auto ours = [&] {
      client::Session session = client_.OpenSession().value();
      if (session.Read(session.Put(tensor)).value().bytes() != tensor.bytes()) std::abort();
    };
    Compare(
        name, [&] { return Time(1, ours); },
        [&] { return Time(1, [&] { echo_.EchoChunks(chunk, 1024); }); });
  }

  // The echo is timed under the same load, which takes the cores from it too.
  void CallsBesideLongKernels() const {
    const std::string name = "p99 beside long kernels";
    if (!Selected(name)) return;
    std::vector<std::jthread> load;
    for (int i = 0; i <= client_.GetServerInfo().value().workers(); ++i) {
      load.emplace_back([this](std::stop_token stop) { RunEndlessKernel(std::move(stop)); });
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(300));
    for (const int64_t bytes : {64, 256 << 10}) {
      const grpc::ByteBuffer request = LogRequest(bytes);
      const auto p99 = [&](const RawCaller& caller) {
        return Quantile(caller.ExecuteConcurrently(request, 1, 200), 0.99);
      };
      Compare(
          name + ", " + FormatBytes(bytes), [&] { return p99(tensord_); },
          [&] { return p99(echo_); });
    }
  }

  void Cancellation() const {
    const auto ours = [&] {
      std::jthread call([this](std::stop_token stop) { RunEndlessKernel(std::move(stop)); });
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
      return Time(1, [&] {
        call.request_stop();
        while (client_.GetServerInfo().value().memory_used_bytes() > 0) {
        }
      });
    };
    Compare("From cancellation to freed memory", ours,
            [&] { return Time(100, [&] { echo_.Execute(small_); }); });
  }

 private:
  void RunEndlessKernel(std::stop_token stop) const {
    const absl::Status status =
        client_
            .Run("Conv2D",
                 {{"x", Filled({1, 2000, 2000, 1})}, {"filter", Filled({999, 999, 1, 1})}},
                 {{"strides", 1}, {"pad", "same"}}, {.stop = std::move(stop)})
            .status();
    if (!absl::IsCancelled(status)) std::abort();
  }

  const RawCaller tensord_{absl::GetFlag(FLAGS_tensord)};
  const RawCaller echo_{absl::GetFlag(FLAGS_echo)};
  const client::Client client_ =
      client::Client::Create({.address = absl::GetFlag(FLAGS_tensord)}).value();
  const grpc::ByteBuffer small_ = LogRequest(64);
};

void RunAll() {
  const ServiceBench bench;
  bench.SingleCalls("Log on 64 B", 64, 500);
  bench.SingleCalls("Log on 1 MiB", kMiB, 60);
  bench.SingleCalls("Log on 64 MiB", 64 * kMiB, 3);
  bench.ConcurrentCalls();
  bench.QueuedKernels();
  bench.GibibyteBothWays();
  bench.CallsBesideLongKernels();
  bench.Cancellation();
}

}  // namespace
}  // namespace tensord::bench

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  tensord::bench::RunAll();
}
