#include "server/engine/graph.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "kernels/core/spelling.h"

namespace tensord {

Graph Graph::OfCall(std::shared_ptr<const KernelCall> call) {
  Graph graph;
  Node& node = graph.nodes.emplace_back();
  const std::span<const int> order = call->order();
  graph.inputs.resize(order.size());
  for (int flat = 0; flat < std::ssize(order); ++flat) {
    graph.inputs[order[flat]].name = call->InputName(flat);
    node.inputs.push_back({ValueRef::Source::kInput, order[flat]});
  }
  node.call = std::move(call);
  return graph;
}

absl::StatusOr<absl::InlinedVector<int, 4>> BindInputs(std::span<const Graph::Input> inputs,
                                                       std::span<const std::string_view> names) {
  absl::InlinedVector<int, 4> positions(inputs.size(), -1);
  if (std::ranges::equal(inputs, names, {}, &Graph::Input::name)) {
    std::iota(positions.begin(), positions.end(), 0);
    return positions;
  }
  std::vector<std::string_view> known;
  absl::flat_hash_map<std::string_view, size_t> index_of;
  for (const Graph::Input& input : inputs) {
    index_of.emplace(input.name, known.size());
    known.push_back(input.name);
  }
  for (int position = 0; position < std::ssize(names); ++position) {
    const auto found = index_of.find(names[position]);
    if (found == index_of.end()) {
      return absl::InvalidArgumentError(UnknownName("input", names[position], known));
    }
    if (std::exchange(positions[found->second], position) >= 0) {
      return InvalidArgument("input %s is given twice", Quote(names[position]));
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (positions[i] < 0) return InvalidArgument("missing input %s", Quote(inputs[i].name));
  }
  return positions;
}

absl::Status Checkpoint(const Environment& environment) {
  return RunContext(environment, {}, {}, {}, {}).Checkpoint();
}

absl::InlinedVector<bool, 16> NeededNodes(const Graph& graph) {
  absl::InlinedVector<bool, 16> needed(graph.nodes.size(), false);
  const auto need = [&needed](ValueRef value) {
    if (value.source == ValueRef::Source::kNode) needed[value.index] = true;
  };
  if (graph.outputs.empty() && !needed.empty()) needed.back() = true;
  for (const Graph::Output& output : graph.outputs) need(output.value);
  for (size_t node = needed.size(); node-- > 0;) {
    if (needed[node]) std::ranges::for_each(graph.nodes[node].inputs, need);
  }
  return needed;
}

absl::Status InNode(const absl::Status& status, std::string_view node, std::string_view kernel) {
  if (status.ok() || node.empty()) return WithContext(status, kernel);
  return WithContext(status, absl::StrFormat("node %s (%s)", Quote(node), kernel));
}

absl::Status InNode(const absl::Status& status, const Graph::Node& node) {
  return InNode(status, node.name, node.call->kernel().name);
}

absl::Status CheckOutputPosition(const Graph::Node& node, int position, size_t count) {
  if (std::cmp_less(position, count)) return absl::OkStatus();
  return InNode(InvalidArgument("output position %d is out of range [0, %d)", position, count),
                node);
}

}  // namespace tensord
