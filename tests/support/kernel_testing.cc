#include "tests/support/kernel_testing.h"

#include <chrono>
#include <ctime>
#include <future>
#include <map>
#include <memory>
#include <mutex>

#include "kernels/core/block_allocator.h"
#include "kernels/core/status_macros.h"

namespace tensord::testing {
namespace {

constexpr int kCancellationWorkers = 2;

// Limits on time are for real processors, and QEMU is tens of times as slow.
#ifdef TENSORD_EMULATED
constexpr double kSlowdown = 20;
#else
constexpr double kSlowdown = 1;
#endif

ThreadPool& PoolOf(int workers) {
  static std::mutex mutex;
  static std::map<int, ThreadPool> pools;
  const std::lock_guard lock(mutex);
  return pools.try_emplace(workers, workers).first->second;
}

AccountPtr NewAccount() {
  // Never destroyed, because tensors in static variables may be charged to it.
  static auto* const budget = [] {
    PoisonBlocksForTesting();
    return new MemoryBudget(std::numeric_limits<int64_t>::max() / 2);
  }();
  return std::make_shared<MemoryAccount>(*budget, int64_t{1} << 30);
}

struct Request {
  const Kernel* kernel;
  NamedArguments arguments;
};

absl::StatusOr<Request> MakeRequest(const Registry& registry, std::string_view name,
                                    std::string_view text, NamedTensors tensors) {
  ASSIGN_OR_RETURN(const Kernel* kernel, registry.Find(name));
  ASSIGN_OR_RETURN(NamedArguments arguments, ParseArguments(*kernel, text));
  for (auto& tensor : tensors) arguments.inputs.push_back(std::move(tensor));
  return Request{kernel, std::move(arguments)};
}

absl::StatusOr<Tensors> Run(const Request& request, int workers, const Cancellation& cancellation) {
  const Environment environment{PoolOf(workers), cancellation, NewAccount()};
  absl::StatusOr<Tensors> result;
  environment.pool.Run(
      [&] { result = RunKernel(*request.kernel, request.arguments, environment); });
  return result;
}

double ProcessorSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

}  // namespace

absl::StatusOr<Tensors> KernelTester::TryCall(std::string_view kernel, std::string_view arguments,
                                              NamedTensors tensors, int workers) const {
  ASSIGN_OR_RETURN(const Request request,
                   MakeRequest(registry_, kernel, arguments, std::move(tensors)));
  std::vector<Tensor> originals;
  for (const auto& [name, tensor] : request.arguments.inputs) {
    originals.push_back(ValueOf(
        Tensor::CopyBytes(tensor.spec(), {tensor.data(), static_cast<size_t>(tensor.bytes())})));
  }
  absl::StatusOr<Tensors> result = Run(request, workers, Cancellation());
  for (size_t i = 0; i < originals.size(); ++i) {
    const auto& [name, tensor] = request.arguments.inputs[i];
    EXPECT_TRUE(TensorsMatch(tensor, originals[i])) << kernel << " changed its input " << name;
  }
  return result;
}

Tensor KernelTester::Call(std::string_view kernel, std::string_view arguments, NamedTensors tensors,
                          int workers) const {
  const absl::StatusOr<Tensors> outputs = TryCall(kernel, arguments, std::move(tensors), workers);
  if (!outputs.ok()) {
    AbortWith(WithContext(outputs.status(), absl::StrFormat("%s %s", kernel, arguments)));
  }
  return outputs->at(0);
}

void KernelTester::ExpectResults(const std::vector<ResultCase>& cases) const {
  for (const ResultCase& row : cases) {
    SCOPED_TRACE(absl::StrFormat("%s: %s %s", row.name, row.kernel, row.arguments));
    const absl::StatusOr<Tensors> outputs = TryCall(row.kernel, row.arguments);
    EXPECT_TRUE(IsOk(outputs.status()));
    if (!outputs.ok()) continue;
    EXPECT_EQ(outputs->size(), row.outputs.size());
    for (size_t i = 0; i < std::min(outputs->size(), row.outputs.size()); ++i) {
      EXPECT_TRUE(TensorsMatch((*outputs)[i], Literal(row.outputs[i]), row.tolerance))
          << "in output " << i;
    }
  }
}

void KernelTester::ExpectErrors(const std::vector<ErrorCase>& cases) const {
  for (const ErrorCase& row : cases) {
    EXPECT_TRUE(IsError(TryCall(row.kernel, row.arguments).status(), row.code, row.error))
        << row.name << ": " << row.kernel << " " << row.arguments;
  }
}

void KernelTester::ExpectStopsWhenCancelled(std::string_view kernel, std::string_view arguments,
                                            NamedTensors tensors) const {
  SCOPED_TRACE(absl::StrFormat("%s %s", kernel, arguments));
  constexpr double kHeadStartSeconds = 0.01;
  constexpr double kMaxSecondsPerWorker = 0.1 * kSlowdown;
  const Request request = ValueOf(MakeRequest(registry_, kernel, arguments, std::move(tensors)));
  Cancellation cancellation;
  const double start = ProcessorSeconds();
  std::future<absl::Status> call = std::async(std::launch::async, [&] {
    return Run(request, kCancellationWorkers, cancellation).status();
  });
  while (call.wait_for(std::chrono::milliseconds(1)) == std::future_status::timeout &&
         ProcessorSeconds() - start < kHeadStartSeconds) {
  }
  cancellation.Cancel();
  const double cancelled_at = ProcessorSeconds();
  EXPECT_TRUE(IsError(call.get(), absl::StatusCode::kCancelled, ""));
  EXPECT_LT(ProcessorSeconds() - cancelled_at, kMaxSecondsPerWorker * kCancellationWorkers);
}

}  // namespace tensord::testing
