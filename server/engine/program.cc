#include "server/engine/program.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/core/status_macros.h"
#include "server/engine/fusion.h"
#include "server/engine/liveness.h"

namespace tensord {
namespace {

// The values of one run.
class Frame {
 public:
  Frame(const Dataflow& flow, int slots) : flow_(flow), slots_(slots) {}

  // Drops a value that nothing reads.
  void Store(int value, Tensor tensor) {
    const int slot = flow_.values[value].slot;
    if (slot != Dataflow::kNone) slots_[slot] = std::move(tensor);
  }

  // A last use gives up the frame's reference, so that the buffer can be reused or freed.
  Tensors Load(std::span<const Dataflow::Operand> operands) {
    Tensors tensors;
    tensors.reserve(operands.size());
    for (const Dataflow::Operand& operand : operands) {
      const Dataflow::Value& value = flow_.values[operand.value];
      if (operand.last_use) {
        tensors.push_back(std::move(slots_[value.slot]));
      } else {
        tensors.push_back(value.constant != nullptr ? *value.constant : slots_[value.slot]);
      }
    }
    return tensors;
  }

 private:
  const Dataflow& flow_;
  absl::InlinedVector<Tensor, 4> slots_;
};

Nanoseconds CostOf(const Dataflow::Operation& operation) {
  if (!operation.step) return std::numeric_limits<Nanoseconds>::infinity();
  return operation.step->cost() + (operation.step->shapes_known() ? 0 : kHandOverCost);
}

absl::StatusOr<Tensors> PlanAndRun(const KernelCall& call, const Environment& environment,
                                   std::span<Tensor> inputs) {
  absl::InlinedVector<TensorSpec, 3> specs;
  for (const Tensor& input : inputs) specs.push_back(input.spec());
  ASSIGN_OR_RETURN(const Step step, call.Plan(specs));
  return step.Run(environment, inputs);
}

}  // namespace

absl::StatusOr<std::shared_ptr<const Program>> Program::Plan(std::shared_ptr<const Graph> graph,
                                                             std::span<const TensorSpec> inputs,
                                                             const Environment& environment) {
  ASSIGN_OR_RETURN(Dataflow flow, Dataflow::Make(*graph, inputs, environment));
  if (flow.operations.size() > 1) {
    RETURN_IF_ERROR(FoldIntoProducts(*graph, flow, environment));
    RETURN_IF_ERROR(FuseElementwise(flow, environment));
    std::erase_if(flow.operations, [](const auto& step) { return step.node == Dataflow::kNone; });
  }
  return std::make_shared<const Program>(std::move(graph), std::move(flow),
                                         environment.pool.size());
}

Program::Program(std::shared_ptr<const Graph> graph, Dataflow flow, int workers)
    : graph_(std::move(graph)),
      flow_(std::move(flow)),
      slots_(AssignSlots(flow_)),
      peak_bytes_(tensord::PeakBytes(flow_, workers, /*inputs_donated=*/false)),
      peak_bytes_if_donated_(tensord::PeakBytes(flow_, workers, /*inputs_donated=*/true)) {
  for (const Dataflow::Operation& operation : flow_.operations) {
    cost_ += CostOf(operation);
  }
}

Nanoseconds Program::cost() const { return cost_; }

int64_t Program::PeakBytes(bool inputs_donated) const {
  return inputs_donated ? peak_bytes_if_donated_ : peak_bytes_;
}

std::string Program::OutputName(int position) const {
  return graph_->outputs.empty() ? graph_->nodes.back().call->OutputName(position)
                                 : graph_->outputs[position].name;
}

bool Program::IsFor(std::span<const TensorSpec> inputs) const {
  return std::ranges::equal(
      std::span(flow_.values).first(flow_.input_count), inputs,
      [](const Dataflow::Value& value, const TensorSpec& spec) { return value.spec == spec; });
}

absl::StatusOr<Tensors> Program::Run(const Environment& environment,
                                     std::span<Tensor> inputs) const {
  Frame frame(flow_, slots_);
  for (int input = 0; input < flow_.input_count; ++input) {
    frame.Store(input, std::move(inputs[input]));
  }
  for (const Dataflow::Operation& operation : flow_.operations) {
    RETURN_IF_ERROR(Checkpoint(environment));
    const Graph::Node& node = graph_->nodes[operation.node];
    Tensors operands = frame.Load(operation.operands);
    absl::StatusOr<Tensors> results = operation.step
                                          ? operation.step->Run(environment, operands)
                                          : PlanAndRun(*node.call, environment, operands);
    if (!results.ok()) return InNode(results.status(), node);
    if (graph_->outputs.empty() && &operation == &flow_.operations.back()) return results;
    for (const auto [position, value] : operation.results) {
      RETURN_IF_ERROR(CheckOutputPosition(node, position, results->size()));
      frame.Store(value, std::move((*results)[position]));
    }
  }
  return frame.Load(flow_.outputs);
}

}  // namespace tensord
