#include "kernels/elementwise/fusion.h"

#include <hwy/highway.h>

#include <cstdint>
#include <memory>
#include <numeric>
#include <vector>

#include "kernels/elementwise/program.h"

namespace tensord::elementwise {

Plan PlanFused(std::span<const TensorSpec> inputs, std::span<const FusedNode> nodes,
               const TensorSpec& output) {
  auto program = std::make_shared<Program>(inputs, output.shape);
  std::vector<Program::Value> values(inputs.size());
  std::iota(values.begin(), values.end(), 0);
  for (const FusedNode& node : nodes) {
    absl::InlinedVector<Program::Value, kMaxOperands> operands;
    for (int operand : node.operands) operands.push_back(values[operand]);
    values.push_back(program->Append(*node.op, {operands.data(), operands.size()}));
  }
  Plan plan = program->Finish(values.back(), output.shape);
  plan.run = [program](RunContext& context) { return program->Run(context); };
  return plan;
}

std::string_view SimdTarget() {
  // Better targets have lower bits.
  const int64_t targets = hwy::SupportedTargets() & HWY_TARGETS;
  return hwy::TargetName(targets & -targets);
}

}  // namespace tensord::elementwise
