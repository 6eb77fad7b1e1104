#include "server/engine/rewrite/elementwise_groups.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/core/status_macros.h"
#include "kernels/elementwise/chain.h"

namespace tensord {
namespace {

constexpr int kMany = -2;

// A group's inputs all live until it runs. Without this bound, a running sum of many results would
// keep every one of them.
constexpr int kMaxComputedInputs = 4;

// Nodes that run as one, where the last of them stands.
struct Group {
  absl::InlinedVector<int, 4> members;     // The last first.
  absl::InlinedVector<ValueId, 4> inputs;  // What they read from outside.
};

// Null unless the node can be a link of a chain, whatever its sizes are.
std::shared_ptr<const ElementwiseOp> OpOf(const Graph& graph, const Node& node) {
  if (node.step != nullptr) return node.step->plan().elementwise;
  if (node.call == nullptr || !node.call->kernel().pointwise || !node.feeds.empty() ||
      !graph.values[node.outputs[0]].type) {
    return nullptr;
  }
  std::vector<SymbolicSpec> types;
  for (const ValueId input : node.inputs) types.push_back(*graph.values[input].type);
  const absl::StatusOr<Step> step = node.call->PlanSample(types, 1);
  return step.ok() ? step->plan().elementwise : nullptr;
}

// Whether `inner` is not known to be broadcast on its way to `outer`, which would repeat its work.
bool MayBeAsLarge(const SymbolicSpec& inner, const SymbolicSpec& outer) {
  return std::ranges::equal(inner.dims, outer.dims,
                            [](const Size& a, const Size& b) { return a == b || a != 1; });
}

// Puts the node before the group's members, if the limits allow.
bool TryJoin(const Graph& graph, int index, Group& group) {
  const Node& node = graph.nodes[index];
  const auto type_of = [&](int member) -> const SymbolicSpec& {
    return *graph.values[graph.nodes[member].outputs[0]].type;
  };
  const SymbolicSpec& result = type_of(group.members.empty() ? index : group.members[0]);
  if (group.members.size() == elementwise::kMaxLinks || !MayBeAsLarge(type_of(index), result)) {
    return false;
  }
  absl::InlinedVector<ValueId, 4> inputs;
  std::ranges::remove_copy(group.inputs, std::back_inserter(inputs), node.outputs[0]);
  for (const ValueId input : node.inputs) {
    if (std::ranges::count(inputs, input) == 0) inputs.push_back(input);
  }
  const auto is_computed = [&](ValueId id) {
    return graph.values[id].producer != kNone && MayBeAsLarge(*graph.values[id].type, result);
  };
  if (inputs.size() > elementwise::kMaxChainInputs ||
      std::ranges::count_if(inputs, is_computed) > kMaxComputedInputs) {
    return false;
  }
  group.members.push_back(index);
  group.inputs = std::move(inputs);
  return true;
}

// A kernel of its own for each group. It has no name, since its errors name their member.
struct Chain {
  absl::StatusOr<Plan> PlanFor(std::span<const TensorSpec> inputs) const {
    absl::InlinedVector<Shape, 16> shapes;
    for (const TensorSpec& input : inputs) shapes.push_back(input.shape);
    for (size_t i = 0; i < links.size(); ++i) {
      absl::StatusOr<Shape> shape = Shape();
      for (const int operand : links[i].operands) {
        if (shape.ok()) shape = Broadcast(*shape, shapes[operand]);
      }
      RETURN_IF_ERROR(InNode(shape.status(), names[i].first, names[i].second));
      shapes.push_back(*std::move(shape));
    }
    RETURN_IF_ERROR(CheckShape(shapes.back()));
    return elementwise::PlanChain(inputs, links, {dtype, shapes.back()});
  }

  std::vector<elementwise::Link> links;
  std::vector<std::pair<std::string, std::string_view>> names;  // Of each link's node and kernel.
  DType dtype;
  std::string doc;
  Kernel kernel;
  std::optional<KernelCall> call;
};

absl::Status Merge(const Group& group, std::span<const std::shared_ptr<const ElementwiseOp>> ops,
                   Graph& graph) {
  Node& last = graph.nodes[group.members[0]];
  const auto chain = std::make_shared<Chain>();
  absl::flat_hash_map<ValueId, int> positions;
  const auto number = [&positions](ValueId id) { positions.emplace(id, std::ssize(positions)); };
  std::ranges::for_each(group.inputs, number);
  for (auto member = group.members.rbegin(); member != group.members.rend(); ++member) {
    const Node& node = graph.nodes[*member];
    elementwise::Link& link = chain->links.emplace_back(elementwise::Link{ops[*member], {}});
    for (const ValueId input : node.inputs) link.operands.push_back(positions.at(input));
    chain->names.emplace_back(node.name, node.kind());
    chain->doc.append(chain->doc.empty() ? "" : "+").append(node.kind());
    number(node.outputs[0]);
  }
  chain->dtype = graph.values[last.outputs[0]].type->dtype;
  chain->kernel.doc = chain->doc;
  chain->kernel.inputs = {{.name = "", .arity = Arity::kList}};
  chain->kernel.plan = [self = chain.get()](const CallSpec& call) {
    return self->PlanFor(call.flat_inputs());
  };
  std::vector<std::string> names;
  for (int i = 0; i < std::ssize(group.inputs); ++i)
    names.push_back(ItemName(chain->kernel.inputs[0], i));
  ASSIGN_OR_RETURN(chain->call,
                   KernelCall::Make(chain->kernel,
                                    std::vector<std::string_view>(names.begin(), names.end()), {}));
  last.call = std::shared_ptr<const KernelCall>(chain, &*chain->call);
  last.inputs.assign(group.inputs.begin(), group.inputs.end());
  last.step = nullptr;
  ++graph.rewrites["fused elementwise chain"];
  return absl::OkStatus();
}

}  // namespace

// Goes backwards: a node joins the group that holds all of its readers. The members that a merged
// node has taken in are read by nothing, so no program has them.
absl::Status GroupElementwise(Graph& graph, const Environment& environment) {
  std::vector<Group> groups;
  std::vector<std::shared_ptr<const ElementwiseOp>> ops(graph.nodes.size());
  std::vector<int> readers(graph.values.size(), kNone);  // A group, or kMany for any other readers.
  for (const ValueId output : graph.outputs) readers[output] = kMany;
  for (auto index = graph.order.rbegin(); index != graph.order.rend(); ++index) {
    RETURN_IF_ERROR(environment.Checkpoint());
    const Node& node = graph.nodes[*index];
    int group = kMany;
    ops[*index] = OpOf(graph, node);
    if (ops[*index] != nullptr) {
      group = readers[node.outputs[0]];
      if (group < 0 || !TryJoin(graph, *index, groups[group])) {
        group = static_cast<int>(groups.size());
        if (!TryJoin(graph, *index, groups.emplace_back())) group = kMany;
      }
    }
    node.ForEachDependency([&](ValueId id) {
      readers[id] = readers[id] == kNone || readers[id] == group ? group : kMany;
    });
  }
  for (const Group& group : groups) {
    RETURN_IF_ERROR(environment.Checkpoint());
    if (group.members.size() > 1) RETURN_IF_ERROR(Merge(group, ops, graph));
  }
  return absl::OkStatus();
}

}  // namespace tensord
