#include "server/engine/graph_codec.h"

#include <algorithm>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/core/number_text.h"
#include "kernels/core/spelling.h"
#include "kernels/core/status_macros.h"
#include "proto/attr_codec.h"
#include "proto/spec_codec.h"
#include "proto/tensor_codec.h"
#include "server/engine/node_order.h"

namespace tensord {
namespace {

using Source = ValueRef::Source;

constexpr int64_t kBytesPerNode = 640;
constexpr int64_t kBytesPerName = 192;
constexpr int64_t kBytesPerOperand = 32;

// An item of a list takes 4 bytes or more in a message, and an AttrValue once it is decoded.
constexpr int64_t kAttrGrowth = sizeof(AttrValue) / 4;

int64_t BookkeepingBytes(const v1::Graph& proto) {
  int64_t bytes = kBytesPerName * std::ssize(proto.constants());
  for (const v1::Graph::Node& node : proto.nodes()) {
    bytes += kBytesPerNode + std::ssize(node.name()) + kBytesPerOperand * node.inputs_size() +
             kAttrGrowth * static_cast<int64_t>(node.attrs().ByteSizeLong());
  }
  for (const auto& input : proto.inputs()) bytes += kBytesPerName + std::ssize(input.name());
  for (const std::string& output : proto.outputs()) bytes += kBytesPerName + std::ssize(output);
  return bytes;
}

absl::Status CheckLimits(const v1::Graph& proto, size_t given_inputs) {
  if (proto.format_version() != 0 && proto.format_version() != kGraphFormatVersion) {
    return InvalidArgument("format_version must be %d, but is %d", kGraphFormatVersion,
                           proto.format_version());
  }
  const std::pair<std::string_view, size_t> counts[] = {
      {"nodes", proto.nodes_size()},
      {"constants", proto.constants_size()},
      {"inputs", std::max<size_t>(given_inputs, proto.inputs_size())},
      {"outputs", proto.outputs_size()}};
  for (const auto& [what, count] : counts) {
    if (count <= kMaxGraphNodes) continue;
    return InvalidArgument("the graph has %d %s; the most is %d", count, what, kMaxGraphNodes);
  }
  return proto.outputs().empty() ? InvalidArgument("the graph has no outputs") : absl::OkStatus();
}

absl::Status InValue(const absl::Status& status, std::string_view what, std::string_view name) {
  return status.ok() ? status : WithContext(status, absl::StrFormat("%s %s", what, Quote(name)));
}

absl::Status DecodeInput(const v1::Graph::Input& proto, Graph::Input& input) {
  input.name = proto.name();
  if (proto.dtype() != v1::DT_INVALID) {
    ASSIGN_OR_RETURN(input.dtype, DecodeDType(proto.dtype()));
  }
  if (proto.has_shape()) {
    ASSIGN_OR_RETURN(input.dims, DecodeShapePattern(proto.shape()));
  }
  return absl::OkStatus();
}

// The names of a graph's values. Their characters must outlive it.
class Scope {
 public:
  explicit Scope(size_t names) { values_.reserve(names); }

  absl::Status Declare(std::string_view name, ValueRef value) {
    if (name.empty()) return InvalidArgument("%s %d has no name", KindOf(value), value.index);
    const auto [entry, is_new] = values_.try_emplace(name, value);
    if (is_new) return absl::OkStatus();
    return InvalidArgument("duplicate name %s: the %s has the name of an earlier %s", Quote(name),
                           KindOf(value), KindOf(entry->second));
  }

  // Takes a name, or else "name:position".
  absl::StatusOr<ValueRef> Resolve(std::string_view text) const {
    if (const auto found = values_.find(text); found != values_.end()) return found->second;
    const size_t colon = text.rfind(':');
    const auto found = values_.find(text.substr(0, colon));
    if (found == values_.end()) return Unknown(text);
    ValueRef value = found->second;
    const int64_t position = ParseInteger(text.substr(colon + 1)).value_or(-1);
    if (position < 0 || position >= (value.source == Source::kNode ? kMaxTensorsPerCall : 1)) {
      return InvalidArgument("%s names no output position of %s %s", Quote(text), KindOf(value),
                             Quote(found->first));
    }
    value.output = static_cast<int>(position);
    return value;
  }

 private:
  static std::string_view KindOf(ValueRef value) {
    if (value.source == Source::kNode) return "node";
    return value.source == Source::kInput ? "input" : "constant";
  }

  absl::Status Unknown(std::string_view name) const {
    std::vector<std::string_view> names;
    names.reserve(values_.size());
    for (const auto& [known, value] : values_) names.push_back(known);
    std::ranges::sort(names);
    return absl::InvalidArgumentError(UnknownName("value", name, names));
  }

  absl::flat_hash_map<std::string_view, ValueRef> values_;
};

absl::StatusOr<std::vector<Graph::Input>> DecodeInputs(const v1::Graph& proto,
                                                       std::span<const std::string_view> names) {
  std::vector<Graph::Input> inputs(names.size());
  if (proto.inputs().empty()) {
    for (size_t i = 0; i < names.size(); ++i) inputs[i].name = names[i];
    return inputs;
  }
  Scope scope(proto.inputs_size());
  std::vector<Graph::Input> declared(proto.inputs_size());
  for (int i = 0; i < proto.inputs_size(); ++i) {
    const v1::Graph::Input& input = proto.inputs(i);
    RETURN_IF_ERROR(scope.Declare(input.name(), {Source::kInput, i}));
    RETURN_IF_ERROR(InValue(DecodeInput(input, declared[i]), "input", input.name()));
  }
  ASSIGN_OR_RETURN(const auto positions, BindInputs(declared, names));
  for (size_t i = 0; i < declared.size(); ++i) inputs[positions[i]] = std::move(declared[i]);
  return inputs;
}

absl::Status DecodeCall(const v1::Graph::Node& proto, const Kernel& kernel, const Scope& scope,
                        Graph::Node& node) {
  absl::InlinedVector<std::string_view, 4> names;
  absl::InlinedVector<std::string_view, 4> values;
  for (const auto& [name, value] : proto.inputs()) {
    names.push_back(name);
    values.push_back(value);
  }
  ASSIGN_OR_RETURN(AttrMap attrs, DecodeAttrs(proto.attrs()));
  ASSIGN_OR_RETURN(KernelCall call, KernelCall::Make(kernel, names, std::move(attrs)));
  for (int source : call.order()) {
    const absl::StatusOr<ValueRef> value = scope.Resolve(values[source]);
    if (!value.ok()) return InValue(value.status(), "input", names[source]);
    node.inputs.push_back(*value);
  }
  node.call = std::make_shared<const KernelCall>(std::move(call));
  return absl::OkStatus();
}

absl::Status DecodeNode(const v1::Graph::Node& proto, const Registry& registry, const Scope& scope,
                        Graph::Node& node) {
  node.name = proto.name();
  const absl::StatusOr<const Kernel*> kernel = registry.Find(proto.kernel());
  if (!kernel.ok()) return InValue(kernel.status(), "node", proto.name());
  return InNode(DecodeCall(proto, **kernel, scope, node), proto.name(), proto.kernel());
}

// For kernels with a fixed number of outputs. The others are checked when they are planned.
absl::Status CheckOutputPositions(const Graph& graph) {
  const auto check = [&graph](ValueRef value) {
    if (value.source != Source::kNode) return absl::OkStatus();
    const Graph::Node& node = graph.nodes[value.index];
    const size_t count = node.call->kernel().outputs.size();
    return count == 0 ? absl::OkStatus() : CheckOutputPosition(node, value.output, count);
  };
  for (const Graph::Node& node : graph.nodes) {
    for (ValueRef input : node.inputs) RETURN_IF_ERROR(check(input));
  }
  for (const Graph::Output& output : graph.outputs) RETURN_IF_ERROR(check(output.value));
  return absl::OkStatus();
}

// Constants are numbered in the order of the message's map.
absl::StatusOr<Scope> DeclareValues(const v1::Graph& proto,
                                    std::span<const std::string_view> input_names) {
  Scope scope(input_names.size() + proto.constants_size() + proto.nodes_size());
  for (int i = 0; i < std::ssize(input_names); ++i) {
    RETURN_IF_ERROR(scope.Declare(input_names[i], {Source::kInput, i}));
  }
  for (int i = 0; const auto& [name, tensor] : proto.constants()) {
    RETURN_IF_ERROR(scope.Declare(name, {Source::kConstant, i++}));
  }
  for (int i = 0; i < proto.nodes_size(); ++i) {
    RETURN_IF_ERROR(scope.Declare(proto.nodes(i).name(), {Source::kNode, i}));
  }
  return scope;
}

}  // namespace

int64_t GraphBytes(const v1::Graph& proto, const Payloads& payloads) {
  if (!CheckLimits(proto, 0).ok()) return 0;
  int64_t bytes = BookkeepingBytes(proto);
  for (const auto& [name, tensor] : proto.constants()) {
    const absl::StatusOr<TensorSummary> summary = InspectTensor(tensor, payloads);
    if (summary.ok()) bytes = SaturatingAdd(bytes, summary->footprint);
  }
  return bytes;
}

absl::StatusOr<Graph> DecodeGraph(const v1::Graph& proto, const Payloads& payloads,
                                  std::span<const std::string_view> input_names,
                                  const Registry& registry, const Environment& environment) {
  RETURN_IF_ERROR(CheckLimits(proto, input_names.size()));
  Graph graph;
  ASSIGN_OR_RETURN(graph.bookkeeping,
                   MemoryCharge::Make(environment.account, BookkeepingBytes(proto)));
  ASSIGN_OR_RETURN(graph.inputs, DecodeInputs(proto, input_names));
  ASSIGN_OR_RETURN(const Scope scope, DeclareValues(proto, input_names));

  graph.nodes.reserve(proto.nodes_size());
  for (const v1::Graph::Node& node : proto.nodes()) {
    RETURN_IF_ERROR(Checkpoint(environment));
    RETURN_IF_ERROR(DecodeNode(node, registry, scope, graph.nodes.emplace_back()));
  }
  for (const std::string& name : proto.outputs()) {
    const absl::StatusOr<ValueRef> value = scope.Resolve(name);
    if (!value.ok()) return WithContext(value.status(), "outputs");
    graph.outputs.push_back({name, *value});
  }
  RETURN_IF_ERROR(CheckOutputPositions(graph));
  RETURN_IF_ERROR(OrderNodes(graph));

  for (const auto& [name, encoded] : proto.constants()) {
    RETURN_IF_ERROR(Checkpoint(environment));
    absl::StatusOr<Tensor> tensor =
        DecodeTensor(encoded, payloads, environment.account, &environment);
    if (!tensor.ok()) return InValue(tensor.status(), "constant", name);
    graph.constants.push_back(*std::move(tensor));
  }
  return graph;
}

}  // namespace tensord
