#include "server/engine/dataflow.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

constexpr int kNone = Dataflow::kNone;

// With what a kernel's plan keeps on the heap, and what fusion needs for a while.
constexpr int64_t kBytesPerOperation = sizeof(Dataflow::Operation) + 768;
constexpr int64_t kBytesPerTensor = 2 * sizeof(TensorSpec);

absl::Status CheckInput(const Graph::Input& input, const TensorSpec& spec) {
  if (input.dtype && *input.dtype != spec.dtype) {
    return InvalidArgument("input %s must have dtype %s, but has %s", Quote(input.name),
                           *input.dtype, spec.dtype);
  }
  const auto fits = [](int64_t wanted, int64_t size) { return wanted < 0 || wanted == size; };
  if (input.dims && !std::ranges::equal(*input.dims, spec.dims(), fits)) {
    return InvalidArgument("input %s must have shape %s, but has shape %s", Quote(input.name),
                           FormatInts(*input.dims), spec.shape);
  }
  return absl::OkStatus();
}

class Builder {
 public:
  Builder(const Graph& graph, const Environment& environment, Dataflow& flow)
      : graph_(graph),
        environment_(environment),
        flow_(flow),
        nodes_(graph.nodes.size()),
        constants_(graph.constants.size(), kNone) {}

  absl::Status Build(std::span<const TensorSpec> inputs) {
    const auto needed = NeededNodes(graph_);
    const int64_t operations = std::ranges::count(needed, true);
    const int64_t values = std::ssize(inputs) + std::ssize(constants_) + operations;
    RETURN_IF_ERROR(Charge(operations * kBytesPerOperation + values * kBytesPerTensor));
    flow_.operations.reserve(operations);
    flow_.values.reserve(values);

    flow_.input_count = static_cast<int>(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      RETURN_IF_ERROR(CheckInput(graph_.inputs[i], inputs[i]));
      AddValue({.spec = inputs[i]});
    }
    for (int node = 0; node < std::ssize(needed); ++node) {
      if (!needed[node]) continue;
      RETURN_IF_ERROR(Checkpoint(environment_));
      RETURN_IF_ERROR(AddNode(node));
    }
    for (const Graph::Output& output : graph_.outputs) {
      ASSIGN_OR_RETURN(const int value, ValueOf(output.value));
      flow_.outputs.push_back({value});
    }
    return absl::OkStatus();
  }

 private:
  struct PlannedNode {
    int operation = kNone;
    int first_value = kNone;
  };

  absl::Status Charge(int64_t bytes) { return flow_.bookkeeping.Add(bytes, environment_.account); }

  int AddValue(Dataflow::Value value) {
    flow_.values.push_back(std::move(value));
    return static_cast<int>(flow_.values.size()) - 1;
  }

  absl::Status AddNode(int index) {
    const Graph::Node& node = graph_.nodes[index];
    Dataflow::Operation operation = {.node = index};
    absl::InlinedVector<TensorSpec, 3> specs;
    for (ValueRef input : node.inputs) {
      ASSIGN_OR_RETURN(const int value, ValueOf(input));
      operation.operands.push_back({value});
      if (const auto& spec = flow_.values[value].spec) specs.push_back(*spec);
    }
    if (specs.size() == node.inputs.size()) {
      absl::StatusOr<Step> step = node.call->Plan(specs);
      if (!step.ok()) return InNode(step.status(), node);
      if (!graph_.outputs.empty() && step->is_view() && step->outputs()[0] == specs[0]) {
        nodes_[index].first_value = operation.operands[0].value;
        return absl::OkStatus();
      }
      RETURN_IF_ERROR(Charge(std::ssize(step->outputs()) * kBytesPerTensor));
      operation.step = *std::move(step);
    }
    RETURN_IF_ERROR(Charge(std::ssize(node.inputs) * kBytesPerTensor));
    nodes_[index].operation = static_cast<int>(flow_.operations.size());
    flow_.operations.push_back(std::move(operation));
    return absl::OkStatus();
  }

  // A constant or a node's output becomes a value when it is first read.
  absl::StatusOr<int> ValueOf(ValueRef ref) {
    if (ref.source == ValueRef::Source::kInput) return ref.index;
    if (ref.source == ValueRef::Source::kConstant) {
      const Tensor& tensor = graph_.constants[ref.index];
      int& value = constants_[ref.index];
      if (value == kNone) value = AddValue({.spec = tensor.spec(), .constant = &tensor});
      return value;
    }
    int& value = ref.output == 0
                     ? nodes_[ref.index].first_value
                     : later_values_.try_emplace({ref.index, ref.output}, kNone).first->second;
    if (value == kNone) {
      ASSIGN_OR_RETURN(value, AddResult(ref.index, ref.output));
    }
    return value;
  }

  absl::StatusOr<int> AddResult(int node, int position) {
    const int producer = nodes_[node].operation;
    if (producer == kNone) return CheckOutputPosition(graph_.nodes[node], position, 1);
    Dataflow::Operation& operation = flow_.operations[producer];
    Dataflow::Value value = {.producer = producer};
    if (const std::optional<Step>& step = operation.step) {
      RETURN_IF_ERROR(CheckOutputPosition(graph_.nodes[node], position, step->outputs().size()));
      if (step->shapes_known()) value.spec = step->outputs()[position];
    }
    operation.results.push_back({position, AddValue(std::move(value))});
    return operation.results.back().value;
  }

  const Graph& graph_;
  const Environment& environment_;
  Dataflow& flow_;
  absl::InlinedVector<PlannedNode, 4>
      nodes_;  // One that only passes its input on has no operation.
  std::vector<int> constants_;
  absl::flat_hash_map<std::pair<int, int>, int> later_values_;  // By node and position.
};

}  // namespace

absl::Status Bookkeeping::Add(int64_t bytes, const AccountPtr& account) {
  constexpr int64_t kMinCharge = 64 << 10;
  bytes_ += bytes;
  uncharged_bytes_ += bytes;
  if (uncharged_bytes_ < kMinCharge) return absl::OkStatus();
  absl::StatusOr<MemoryCharge> charge = MemoryCharge::Make(account, uncharged_bytes_);
  if (!charge.ok()) return WithContext(charge.status(), "planning the graph");
  charges_.push_back(*std::move(charge));
  uncharged_bytes_ = 0;
  return absl::OkStatus();
}

absl::StatusOr<Dataflow> Dataflow::Make(const Graph& graph, std::span<const TensorSpec> inputs,
                                        const Environment& environment) {
  if (inputs.size() != graph.inputs.size()) {
    return InvalidArgument("the call takes %d inputs, but has %d", graph.inputs.size(),
                           inputs.size());
  }
  Dataflow flow;
  RETURN_IF_ERROR(Builder(graph, environment, flow).Build(inputs));
  return flow;
}

}  // namespace tensord
