#include <algorithm>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/elementwise/fusion.h"
#include "server/engine/fusion.h"

namespace tensord {
namespace {

constexpr int kNone = Dataflow::kNone;
constexpr int kMany = -2;

// A group's inputs all live until it runs. Without this bound, a running sum of many results would
// keep every one of them.
constexpr int kMaxComputedInputs = 4;

// Operations that run as one, where the last of them stands.
struct Group {
  absl::InlinedVector<int, 4> members;  // The last first.
  absl::InlinedVector<int, 4> inputs;   // The values that they read from outside.
};

bool IsElementwise(const Dataflow::Operation& operation) {
  return operation.step && operation.step->plan().elementwise != nullptr;
}

const TensorSpec& OutputOf(const Dataflow::Operation& operation) {
  return operation.step->outputs()[0];
}

// Puts `index` before the group's members, if the limits allow.
bool TryJoin(const Dataflow& flow, int index, Group& group) {
  const Dataflow::Operation& operation = flow.operations[index];
  const Shape& shape = OutputOf(operation).shape;
  if (group.members.size() == elementwise::kMaxFusedNodes ||
      (!group.members.empty() && shape != OutputOf(flow.operations[group.members[0]]).shape)) {
    return false;
  }
  absl::InlinedVector<int, 4> inputs;
  for (int value : group.inputs) {
    if (flow.values[value].producer != index) inputs.push_back(value);
  }
  for (const Dataflow::Operand& operand : operation.operands) {
    if (std::ranges::count(inputs, operand.value) == 0) inputs.push_back(operand.value);
  }
  const auto is_computed = [&](int value) {
    return flow.values[value].producer != kNone &&
           flow.values[value].spec->num_elements() == shape.num_elements();
  };
  if (inputs.size() > elementwise::kMaxFusedInputs ||
      std::ranges::count_if(inputs, is_computed) > kMaxComputedInputs) {
    return false;
  }
  group.members.push_back(index);
  group.inputs = std::move(inputs);
  return true;
}

// Goes backwards: an operation joins the group that holds all of its readers.
std::vector<Group> FindGroups(const Dataflow& flow) {
  std::vector<Group> groups;
  std::vector<int> readers(flow.values.size(), kNone);  // A group, or kMany for any other readers.
  for (const Dataflow::Operand& output : flow.outputs) readers[output.value] = kMany;
  for (int index = static_cast<int>(flow.operations.size()) - 1; index >= 0; --index) {
    const Dataflow::Operation& operation = flow.operations[index];
    int group = kMany;
    if (IsElementwise(operation)) {
      group = operation.results.empty() ? kMany : readers[operation.results[0].value];
      if (group < 0 || !TryJoin(flow, index, groups[group])) {
        group = static_cast<int>(groups.size());
        if (!TryJoin(flow, index, groups.emplace_back())) group = kMany;
      }
    }
    for (const Dataflow::Operand& operand : operation.operands) {
      int& reader = readers[operand.value];
      reader = reader == kNone || reader == group ? group : kMany;
    }
  }
  return groups;
}

// `positions` is scratch, with an entry for each value.
void Fuse(const Group& group, Dataflow& flow, std::vector<int>& positions) {
  std::vector<TensorSpec> specs;
  for (int value : group.inputs) {
    positions[value] = static_cast<int>(specs.size());
    specs.push_back(*flow.values[value].spec);
  }
  std::vector<elementwise::FusedNode> nodes;
  for (size_t i = group.members.size(); i-- > 0;) {
    Dataflow::Operation& member = flow.operations[group.members[i]];
    elementwise::FusedNode node = {member.step->plan().elementwise};
    for (const auto& operand : member.operands) node.operands.push_back(positions[operand.value]);
    if (i > 0) {
      positions[member.results[0].value] = static_cast<int>(specs.size() + nodes.size());
      member = {};
    }
    nodes.push_back(std::move(node));
  }
  Dataflow::Operation& last = flow.operations[group.members[0]];
  last.step = Step(elementwise::PlanFused(specs, nodes, OutputOf(last)), specs);
  last.operands.clear();
  for (int value : group.inputs) last.operands.push_back({value});
}

}  // namespace

absl::Status FuseElementwise(Dataflow& flow, const Environment& environment) {
  std::vector<int> positions(flow.values.size());
  for (const Group& group : FindGroups(flow)) {
    RETURN_IF_ERROR(Checkpoint(environment));
    if (group.members.size() > 1) Fuse(group, flow, positions);
  }
  return absl::OkStatus();
}

}  // namespace tensord
