#include "kernels/elementwise/add_n.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "kernels/core/status_macros.h"
#include "kernels/elementwise/op.h"

namespace tensord::elementwise {
namespace {

// The running sum of this many elements stays in the cache.
constexpr int64_t kBlock = 1024;

LoopFunction AddLoop(DType dtype) {
  const auto is_add = [](const Op& op) { return op.info.name == "Add"; };
  return std::ranges::find_if(ArithmeticOps(), is_add)->loop(dtype).function;
}

absl::Status SumBlock(LoopFunction add, RunContext& context, int64_t block) {
  const std::span<const Tensor> terms = context.list(0);
  const int64_t count = std::min(kBlock, terms[0].num_elements() - block * kBlock);
  const int64_t offset = block * kBlock * ElementBytes(terms[0].dtype());
  std::byte* const sum = context.output().mutable_data() + offset;
  for (size_t i = 1; i < terms.size(); ++i) {
    const std::array operands = {Operand::Elements(i == 1 ? terms[0].data() + offset : sum),
                                 Operand::Elements(terms[i].data() + offset)};
    add(operands.data(), sum, count);
    RETURN_IF_ERROR(context.Checkpoint());
  }
  return absl::OkStatus();
}

absl::StatusOr<Plan> PlanAddN(const CallSpec& call) {
  const std::span<const TensorSpec> terms = call.list(0);
  const TensorSpec& sum = terms[0];
  if (terms.size() == 1) return Plan::View(sum);
  for (size_t i = 1; i < terms.size(); ++i) {
    if (terms[i].shape == sum.shape) continue;
    return InvalidArgument("all inputs must have one shape, but input 0 is %s and input %d is %s",
                           sum.shape, i, terms[i].shape);
  }
  const int64_t blocks = CeilDiv(sum.num_elements(), kBlock);
  const Nanoseconds cost = CopyCost(sum.bytes()) * static_cast<double>(terms.size());
  const auto run = [add = AddLoop(sum.dtype), blocks, cost](RunContext& context) {
    return context.ParallelFor(blocks, cost / static_cast<double>(blocks),
                               [&](int64_t begin, int64_t end) -> absl::Status {
                                 for (int64_t block = begin; block < end; ++block) {
                                   RETURN_IF_ERROR(SumBlock(add, context, block));
                                 }
                                 return absl::OkStatus();
                               });
  };
  return Plan{.outputs = {sum}, .cost = cost, .run = run, .in_place = {0, 1}};
}

}  // namespace

Kernel AddNKernel() {
  return {.name = "AddN",
          .doc = "The sum of any number of tensors of one shape, added in order.",
          .inputs = {NumberInput("", kReals, Arity::kList)},
          .example = "0=[1,2] 1=[3,4] 2=[5,6]",
          .plan = PlanAddN};
}

}  // namespace tensord::elementwise
