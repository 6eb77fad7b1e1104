#include "server/engine/node_order.h"

#include <utility>
#include <vector>

namespace tensord {

absl::Status OrderNodes(Graph& graph) {
  constexpr int kUnseen = -1;
  constexpr int kOnPath = -2;
  struct Visit {
    int node;
    size_t next_input = 0;
  };
  std::vector<int> position(graph.nodes.size(), kUnseen);
  std::vector<Visit> path;
  int placed = 0;
  const auto enter = [&](int node) {
    if (position[node] != kUnseen) return;
    position[node] = kOnPath;
    path.push_back({node});
  };
  for (int root = 0; root < std::ssize(graph.nodes); ++root) {
    enter(root);
    while (!path.empty()) {
      Visit& visit = path.back();
      const Graph::Node& node = graph.nodes[visit.node];
      if (visit.next_input == node.inputs.size()) {
        position[visit.node] = placed++;
        path.pop_back();
        continue;
      }
      const ValueRef input = node.inputs[visit.next_input++];
      if (input.source != ValueRef::Source::kNode) continue;
      if (position[input.index] == kOnPath) {
        return InNode(InvalidArgument("the graph has a cycle through this node's input %s",
                                      Quote(graph.nodes[input.index].name)),
                      node);
      }
      enter(input.index);
    }
  }

  const auto renumber = [&position](ValueRef& value) {
    if (value.source == ValueRef::Source::kNode) value.index = position[value.index];
  };
  std::vector<Graph::Node> ordered(graph.nodes.size());
  for (size_t node = 0; node < graph.nodes.size(); ++node) {
    for (ValueRef& input : graph.nodes[node].inputs) renumber(input);
    ordered[position[node]] = std::move(graph.nodes[node]);
  }
  for (Graph::Output& output : graph.outputs) renumber(output.value);
  graph.nodes = std::move(ordered);
  return absl::OkStatus();
}

}  // namespace tensord
