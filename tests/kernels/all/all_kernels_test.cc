// What holds for every kernel in the registry. BROKEN_CALLS sets the number of broken calls for
// each.

#include <chrono>
#include <cstdlib>
#include <ctime>
#include <future>
#include <memory>
#include <string>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "kernels/core/block_allocator.h"
#include "kernels/core/literal.h"
#include "kernels/core/shape_rule.h"
#include "kernels/kernels.h"
#include "tests/kernels/all/call_breaker.h"
#include "tests/support/tensor_testing.h"

namespace tensord::testing {
namespace {

constexpr int kWorkers = 2;

std::string Describe(const NamedArguments& arguments) {
  std::string text;
  for (const auto& [name, tensor] : arguments.inputs) {
    const bool small = tensor.num_elements() <= 64;
    absl::StrAppend(&text, " ", name, "=", small ? FormatTensor(tensor) : tensor.spec().ToString());
  }
  for (const auto& [name, value] : arguments.attrs) {
    absl::StrAppend(&text, " ", name, "=", value.ToString());
  }
  return text;
}

using Outcome = std::future<absl::StatusOr<Tensors>>;

bool ArrivesWithin(const Outcome& outcome, double processor_seconds) {
  const std::clock_t start = std::clock();
  while (outcome.wait_for(std::chrono::milliseconds(5)) != std::future_status::ready) {
    const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
    if (seconds > processor_seconds) return false;
  }
  return true;
}

class EveryKernelTest : public ::testing::TestWithParam<const Kernel*> {
 protected:
  EveryKernelTest() { PoisonBlocksForTesting(); }
  void TearDown() override { EXPECT_EQ(budget_.used(), 0); }

  static const Kernel& kernel() { return *GetParam(); }
  static NamedArguments Example() { return ValueOf(ParseArguments(kernel(), kernel().example)); }

  absl::StatusOr<Tensors> Run(const NamedArguments& arguments) {
    return Start(arguments, Cancellation()).get();
  }

  // Cancels a call that takes long, and expects it to stop within 100 ms of each worker's time.
  absl::Status RunBriefly(const NamedArguments& arguments) {
    Cancellation cancellation;
    Outcome outcome = Start(arguments, cancellation);
    if (!ArrivesWithin(outcome, kPatience)) cancellation.Cancel();
    if (!ArrivesWithin(outcome, kWorkers * kSlowdown * 0.1)) {
      AbortWith(absl::DeadlineExceededError(
          absl::StrFormat("does not stop: %s%s", kernel().name, Describe(arguments))));
    }
    return outcome.get().status();
  }

 private:
#if defined(__SANITIZE_ADDRESS__) || defined(__clang__)
  static constexpr double kSlowdown = 10;
#else
  static constexpr double kSlowdown = 2;  // Room for a busy machine.
#endif
  static constexpr double kPatience = 0.02 * kSlowdown;

  // Both arguments must outlive the call.
  Outcome Start(const NamedArguments& arguments, const Cancellation& cancellation) {
    const auto promise = std::make_shared<std::promise<absl::StatusOr<Tensors>>>();
    Outcome outcome = promise->get_future();
    pool_.Submit(2 * kMaxShortCost, nullptr, [this, &arguments, &cancellation, promise] {
      absl::StatusOr<Tensors> outputs = RunKernel(
          kernel(), arguments, {pool_, cancellation, std::make_shared<MemoryAccount>(budget_)});
      promise->set_value(std::move(outputs));
    });
    return outcome;
  }

  MemoryBudget budget_{32 << 20};
  ThreadPool pool_{kWorkers};
};

TEST(RegistryTest, HasTheKernelsOfTheCpuBackendAndOurOwn) {
  EXPECT_EQ(AllKernels().kernels().size(), 171 + 28);
}

TEST_P(EveryKernelTest, IsDocumentedWithAnExampleThatRuns) {
  EXPECT_TRUE(kernel().doc.ends_with(".")) << kernel().doc;
  EXPECT_TRUE(IsOk(Run(Example()).status()));
}

TEST_P(EveryKernelTest, AnswersBrokenCalls) {
  const char* const setting = std::getenv("BROKEN_CALLS");
  const int calls = setting != nullptr ? std::stoi(setting) : 400;
  for (int seed = 0; seed < calls; ++seed) {
    CallBreaker breaker(kernel(), seed);
    NamedArguments arguments = Example();
    for (int step = 0; step <= seed % 4; ++step) breaker.BreakAnything(arguments);
    const absl::Status status = RunBriefly(arguments);
    ASSERT_TRUE(status.ok() || absl::IsInvalidArgument(status) ||
                absl::IsResourceExhausted(status) || absl::IsCancelled(status))
        << status << Describe(arguments);
  }
}

// Clients rely on this to queue calls without waiting for their answers.
TEST_P(EveryKernelTest, OnlyValuesThatAreSaidToMatterDecideTheOutcome) {
  const Tensors expected = ValueOf(Run(Example()));
  for (int seed = 0; seed < 40; ++seed) {
    CallBreaker breaker(kernel(), seed);
    NamedArguments arguments = Example();
    for (auto& [name, tensor] : arguments.inputs) {
      for (const Input& input : kernel().inputs) {
        const bool matters = input.values_matter == ValuesMatter::kAlways ||
                             (input.values_matter == ValuesMatter::kForIntegers &&
                              !kFloats.contains(tensor.dtype()));
        const bool declares_it =
            name == input.name || (input.arity == Arity::kList && name.starts_with(input.name));
        if (declares_it && !matters) tensor = breaker.BreakValues(tensor);
      }
    }
    const absl::StatusOr<Tensors> outputs = Run(arguments);
    ASSERT_TRUE(IsOk(outputs.status())) << Describe(arguments);
    ASSERT_EQ(outputs->size(), expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      ASSERT_TRUE((*outputs)[i].spec() == expected[i].spec()) << Describe(arguments);
    }
  }
}

// With each size of each input a symbol, the rule's formulas give the sizes that the call does.
TEST_P(EveryKernelTest, ShapeRuleAgreesWithTheRun) {
  for (int seed = 0; seed < 200; ++seed) {
    NamedArguments arguments = Example();
    if (seed > 0) CallBreaker(kernel(), seed).BreakAnything(arguments);
    std::vector<std::string_view> names;
    for (const auto& [name, tensor] : arguments.inputs) names.push_back(name);
    const absl::StatusOr<KernelCall> call = KernelCall::Make(kernel(), names, arguments.attrs);
    if (!call.ok()) continue;
    std::vector<int64_t> sizes;
    std::vector<SymbolicSpec> inputs;
    for (const int position : call->order()) {
      const Tensor& tensor = arguments.inputs[position].second;
      inputs.push_back({tensor.dtype(), {}});
      for (const int64_t size : tensor.spec().dims()) {
        inputs.back().dims.push_back(Size::Symbol(std::ssize(sizes)));
        sizes.push_back(size);
      }
    }
    const absl::StatusOr<std::vector<SymbolicSpec>> inferred = call->Infer(inputs);
    if (!RunBriefly(arguments).ok()) continue;
    ASSERT_TRUE(IsOk(inferred.status())) << Describe(arguments);
    const Tensors outputs = ValueOf(Run(arguments));
    for (size_t i = 0; i < inferred->size(); ++i) {
      const SymbolicSpec& spec = (*inferred)[i];
      ASSERT_EQ(spec.dtype, outputs[i].dtype()) << Describe(arguments);
      ASSERT_EQ(spec.rank(), outputs[i].spec().rank()) << Describe(arguments);
      for (int axis = 0; axis < spec.rank(); ++axis) {
        if (!spec.dim(axis).known()) continue;
        ASSERT_EQ(spec.dim(axis).Evaluate([&](int64_t id) { return sizes[id]; }),
                  outputs[i].spec().dim(axis))
            << Describe(arguments);
      }
    }
  }
}

std::vector<const Kernel*> EveryKernel() {
  std::vector<const Kernel*> kernels;
  for (const Kernel& kernel : AllKernels().kernels()) kernels.push_back(&kernel);
  return kernels;
}

INSTANTIATE_TEST_SUITE_P(, EveryKernelTest, ::testing::ValuesIn(EveryKernel()),
                         [](const auto& instance) { return std::string(instance.param->name); });

}  // namespace
}  // namespace tensord::testing
