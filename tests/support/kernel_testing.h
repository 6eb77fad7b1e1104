// Calls kernels in tests, with poisoned memory and a budget of 1 GiB. Every call also checks that
// its inputs stay as they were. Arguments are written as in Kernel::example.

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/kernel_call.h"
#include "kernels/core/registry.h"
#include "tests/support/tensor_testing.h"

namespace tensord::testing {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

struct ResultCase {
  std::string_view name;
  std::string_view kernel;
  std::string_view arguments;
  std::vector<std::string_view> outputs;  // Literals.
  double tolerance = 0;                   // See TensorsMatch.
};

struct ErrorCase {
  std::string_view name;
  std::string_view kernel;
  std::string_view arguments;
  std::string_view error;  // Part of the message.
  absl::StatusCode code = absl::StatusCode::kInvalidArgument;
};

// Holds one family's kernels, so that its tests link no other: KernelTester(ReduceKernels()).
class KernelTester {
 public:
  explicit KernelTester(std::vector<Kernel> kernels) : registry_(std::move(kernels)) {}

  const Registry& registry() const { return registry_; }

  // `tensors` are inputs beside those in `arguments`.
  absl::StatusOr<Tensors> TryCall(std::string_view kernel, std::string_view arguments,
                                  NamedTensors tensors = {}, int workers = 3) const;

  // The first output. An error ends the test program.
  Tensor Call(std::string_view kernel, std::string_view arguments, NamedTensors tensors = {},
              int workers = 3) const;

  void ExpectResults(const std::vector<ResultCase>& cases) const;
  void ExpectErrors(const std::vector<ErrorCase>& cases) const;

  // For a call that would take very long: cancels it once it runs, and expects CANCELLED within
  // 100 ms of the workers' processor time.
  void ExpectStopsWhenCancelled(std::string_view kernel, std::string_view arguments,
                                NamedTensors tensors = {}) const;

 private:
  Registry registry_;
};

}  // namespace tensord::testing
