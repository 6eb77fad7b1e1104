#include "server/formats/graph_codec.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "kernels/core/number_text.h"
#include "kernels/core/spelling.h"
#include "kernels/core/status_macros.h"
#include "proto/attr_codec.h"
#include "proto/spec_codec.h"
#include "proto/tensor_codec.h"
#include "server/engine/control_flow.h"
#include "server/formats/script.h"

namespace tensord {
namespace {

using Names = std::vector<std::string_view>;
using NodeProto = v1::Graph::Node;

constexpr int64_t kBytesPerNode = 640;
constexpr int64_t kBytesPerName = 256;
constexpr int64_t kBytesPerOperand = 32;

// An item of a list takes 4 bytes or more in a message, and an AttrValue once it is decoded.
constexpr int64_t kAttrGrowth = sizeof(AttrValue) / 4;

// To trace, rewrite and plan a node.
constexpr Nanoseconds kNodeCost = 8e3;

int64_t BookkeepingBytes(const v1::Graph& proto) {
  int64_t bytes = kBytesPerName * (proto.constants_size() + proto.weights_size());
  for (const NodeProto& node : proto.nodes()) {
    bytes += kBytesPerNode + std::ssize(node.name()) + kBytesPerOperand * node.inputs_size() +
             kAttrGrowth * static_cast<int64_t>(node.attrs().ByteSizeLong());
  }
  for (const auto& input : proto.inputs())
    bytes += kBytesPerName + static_cast<int64_t>(input.ByteSizeLong());
  for (const std::string& output : proto.outputs()) bytes += kBytesPerName + std::ssize(output);
  return bytes;
}

absl::Status CheckLimits(const v1::Graph& proto, size_t given_inputs) {
  if (proto.format_version() < 0 || proto.format_version() > kGraphFormatVersion) {
    return InvalidArgument("format_version must be 1 or %d, but is %d", kGraphFormatVersion,
                           proto.format_version());
  }
  const std::pair<std::string_view, size_t> counts[] = {
      {"nodes", proto.nodes_size()},
      {"constants", proto.constants_size() + proto.weights_size()},
      {"inputs", std::max<size_t>(given_inputs, proto.inputs_size())},
      {"outputs", proto.outputs_size()}};
  for (const auto& [what, count] : counts) {
    if (count <= kMaxGraphNodes) continue;
    return InvalidArgument("the graph has %d %s; the most is %d", count, what, kMaxGraphNodes);
  }
  return proto.outputs().empty() ? InvalidArgument("the graph has no outputs") : absl::OkStatus();
}

absl::Status DecodeInput(const v1::Graph::Input& proto, bool names_bind, Parameter& input) {
  input.name = proto.name();
  if (proto.dtype() != v1::DT_INVALID) {
    ASSIGN_OR_RETURN(input.dtype, DecodeDType(proto.dtype()));
  }
  if (!proto.has_shape()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Dims dims, DecodeShapePattern(proto.shape()));
  std::vector<Axis>& axes = input.axes.emplace();
  for (int i = 0; i < std::ssize(dims); ++i) {
    axes.push_back({dims[i], names_bind && dims[i] < 0 ? proto.shape().dim(i).name() : ""});
  }
  return absl::OkStatus();
}

// Sorted, so that the same message always gets the same error.
template <class T>
std::map<std::string_view, const T*> Sorted(const google::protobuf::Map<std::string, T>& map) {
  std::map<std::string_view, const T*> sorted;
  for (const auto& [name, value] : map) sorted.emplace(name, &value);
  return sorted;
}

Names InputNamesOf(const NodeProto& node) {
  Names names;
  for (const auto& [name, value] : node.inputs()) names.push_back(name);
  std::ranges::sort(names);
  return names;
}

bool Fits(const Tensor& integers, DType dtype, const Environment& environment) {
  const absl::StatusOr<Tensor> narrow = Convert(environment, integers, dtype);
  const auto before = Convert(environment, integers, DType::kFloat64);
  const auto after = narrow.ok() ? Convert(environment, *narrow, DType::kFloat64) : narrow;
  return before.ok() && after.ok() &&
         std::ranges::equal(before->values<double>(), after->values<double>());
}

// As NumPy treats one of Python's numbers: it takes the other's dtype, unless its own kind is
// higher.
Value CastLike(Value x, Value like) {
  const auto kind = [](DType dtype) {
    return std::ranges::count_if(
        std::array{kBools, kBools | kIntegers | kUint64s, kReals | kUint64s},
        [&](DTypeSet set) { return !set.contains(dtype); });
  };
  // Where only the run can tell the dtype, the two are promoted.
  if (!like.type() || kind(x.dtype()) > kind(like.dtype())) return x;
  if (kind(like.dtype()) != 1 || x.constant() == nullptr ||
      Fits(*x.constant(), like.dtype(), x.builder().environment())) {
    return Cast(x, like.dtype());
  }
  if (x.rank() > 0) return x;
  return x.builder().Fail(
      InvalidArgument("x must fit %s, but holds %.0f", like.dtype(), x.number().value_or(0)));
}

// Reads one graph, which must outlive it.
class Decoder {
 public:
  Decoder(const v1::Graph& proto, const Payloads& payloads, const Surroundings& surroundings)
      : proto_(proto), payloads_(payloads), surroundings_(surroundings) {}

  absl::StatusOr<Tracer> Decode(const Names& inputs) && {
    RETURN_IF_ERROR(CheckLimits(proto_, inputs.size()));
    ASSIGN_OR_RETURN(script_.charge,
                     MemoryCharge::Make(environment().account, BookkeepingBytes(proto_)));
    for (const std::string_view name : inputs) RETURN_IF_ERROR(Declare(name, "input"));
    for (const auto& [name, tensor] : proto_.constants())
      RETURN_IF_ERROR(Declare(name, "constant"));
    for (const auto& [name, place] : proto_.weights()) RETURN_IF_ERROR(Declare(name, "constant"));
    for (const NodeProto& node : proto_.nodes()) RETURN_IF_ERROR(Declare(node.name(), "node"));

    for (const NodeProto& node : proto_.nodes()) {
      RETURN_IF_ERROR(environment().Checkpoint());
      RETURN_IF_ERROR(DecodeNode(node));
    }
    for (const std::string& name : proto_.outputs()) {
      const absl::StatusOr<Script::Ref> ref = Resolve(name);
      if (!ref.ok()) return WithContext(ref.status(), "outputs");
      script_.outputs.push_back(*ref);
    }
    for (const auto& [name, tensor] : proto_.constants())
      RETURN_IF_ERROR(Set(name, DecodeConstant(tensor)));
    for (const auto& [name, place] : proto_.weights())
      RETURN_IF_ERROR(Set(name, DecodeWeights(place)));
    RETURN_IF_ERROR(script_.Sort());
    return TracerOf(std::move(script_));
  }

 private:
  struct Declared {
    int entry;
    std::string_view kind;
  };

  const Environment& environment() const { return surroundings_.environment; }
  Script::Entry& EntryOf(std::string_view name) { return script_.entries[scope_.at(name).entry]; }

  absl::Status Declare(std::string_view name, std::string_view kind) {
    const int index = counts_[kind]++;
    if (name.empty()) return InvalidArgument("%s %d has no name", kind, index);
    const auto [found, is_new] =
        scope_.try_emplace(name, Declared{static_cast<int>(script_.entries.size()), kind});
    script_.entries.push_back({std::string(name)});
    if (is_new) return absl::OkStatus();
    return InvalidArgument("duplicate name %s: the %s has the name of an earlier %s", Quote(name),
                           kind, found->second.kind);
  }

  // Takes a name, or else "name:position".
  absl::StatusOr<Script::Ref> Resolve(std::string_view text) const {
    if (const auto found = scope_.find(text); found != scope_.end())
      return Script::Ref{found->second.entry};
    const size_t colon = text.rfind(':');
    const auto found = scope_.find(text.substr(0, colon));
    if (found == scope_.end()) {
      Names known;
      for (const auto& [name, declared] : scope_) known.push_back(name);
      std::ranges::sort(known);
      return absl::InvalidArgumentError(UnknownName("value", text, known));
    }
    const auto [entry, kind] = found->second;
    const int64_t position = ParseInteger(text.substr(colon + 1)).value_or(-1);
    if (position < 0 || position >= (kind == "node" ? kMaxTensorsPerCall : 1)) {
      return InvalidArgument("%s names no output position of %s %s", Quote(text), kind,
                             Quote(found->first));
    }
    return Script::Ref{entry, static_cast<int>(position)};
  }

  absl::Status Set(std::string_view name, absl::StatusOr<Tensor> tensor) {
    RETURN_IF_ERROR(About(tensor.status(), "constant", name));
    EntryOf(name).constant = *std::move(tensor);
    return environment().Checkpoint();
  }

  absl::StatusOr<Tensor> DecodeConstant(const v1::TensorProto& proto) const {
    ASSIGN_OR_RETURN(const TensorSummary summary, InspectTensor(proto, payloads_));
    const TensorSpec& spec = summary.spec;
    const std::string_view raw = payloads_.Resolve(proto.tensor_content()).ReadSome(spec.bytes());
    if (surroundings_.file != nullptr && std::ssize(raw) == spec.bytes() &&
        spec.dtype != DType::kString && spec.dtype != DType::kBool) {
      return surroundings_.file->Take(raw, spec);
    }
    return DecodeTensor(proto, payloads_, environment().account, &environment());
  }

  absl::StatusOr<Tensor> DecodeWeights(const v1::Graph::Weights& place) const {
    if (surroundings_.weights == nullptr)
      return InvalidArgument("only a model file may have weights in other files");
    ASSIGN_OR_RETURN(const TensorSpec spec, DecodeSpec(place.dtype(), place.shape()));
    return surroundings_.weights(place.file(), place.offset(), spec);
  }

  absl::Status DecodeNode(const NodeProto& node) {
    if (!node.model().empty()) return About(DecodeModelCall(node), "node", node.name());
    if (node.kernel() == "If") return InNode(DecodeIf(node), node.name(), node.kernel());
    if (node.kernel() == "Loop") return InNode(DecodeLoop(node), node.name(), node.kernel());
    if (node.kernel() == "CastLike")
      return InNode(DecodeCastLike(node), node.name(), node.kernel());
    const absl::StatusOr<const Kernel*> kernel = surroundings_.registry.Find(node.kernel());
    if (!kernel.ok()) return About(kernel.status(), "node", node.name());
    return InNode(DecodeCall(node, **kernel), node.name(), node.kernel());
  }

  // Its operands are the node's inputs with these names; one that it lacks is left out.
  absl::Status SetNode(const NodeProto& node, const Names& operands, Script::Lowering lower) {
    Script::Entry& entry = EntryOf(node.name());
    for (const std::string_view name : operands) {
      const auto given = node.inputs().find(std::string(name));
      const absl::StatusOr<Script::Ref> ref =
          given == node.inputs().end() ? Script::Ref() : Resolve(given->second);
      RETURN_IF_ERROR(About(ref.status(), "input", name));
      entry.operands.push_back(*ref);
    }
    entry.lower = std::move(lower);
    return absl::OkStatus();
  }

  absl::Status DecodeCall(const NodeProto& node, const Kernel& kernel) {
    if (!node.graphs().empty()) return InvalidArgument("only If and Loop have graphs");
    Names tensors;
    Names fed;
    for (const std::string_view name : InputNamesOf(node)) {
      const auto attr = std::ranges::find(kernel.attrs, name, &Attr::name);
      if (attr == kernel.attrs.end() || IsInputName(kernel, name)) {
        tensors.push_back(name);
      } else {
        fed.push_back(attr->name);
      }
    }
    ASSIGN_OR_RETURN(AttrMap attrs, DecodeAttrs(node.attrs()));
    ASSIGN_OR_RETURN(KernelCall made, KernelCall::Make(kernel, tensors, std::move(attrs), fed));
    Names operands;
    for (const int source : made.order()) operands.push_back(tensors[source]);
    operands.insert(operands.end(), fed.begin(), fed.end());
    return SetNode(node, operands,
                   [call = std::make_shared<const KernelCall>(std::move(made)), fed](
                       Builder& builder, Values values, size_t outputs) {
                     Args args;
                     for (size_t i = 0; i < fed.size(); ++i)
                       args.emplace_back(fed[i], values[call->order().size() + i]);
                     values.resize(call->order().size());
                     return builder.Add(call, values, args, outputs);
                   });
  }

  absl::Status DecodeCastLike(const NodeProto& node) {
    const Names names = {"like", "x"};
    if (InputNamesOf(node) != names || !node.attrs().fields().empty() || !node.graphs().empty()) {
      return InvalidArgument("it takes the inputs \"x\" and \"like\", and nothing else");
    }
    return SetNode(node, names, [](Builder&, const Values& values, size_t) {
      return Values{CastLike(values[1], values[0])};
    });
  }

  absl::Status DecodeModelCall(const NodeProto& node) {
    if (!node.kernel().empty() || !node.attrs().fields().empty() || !node.graphs().empty()) {
      return InvalidArgument("a node with a model has no kernel, attrs or graphs");
    }
    ASSIGN_OR_RETURN(const std::shared_ptr<const Function> model,
                     surroundings_.model(node.model()));
    RETURN_IF_ERROR(FindParameters(model->inputs(), InputNamesOf(node)).status());
    Names operands;
    for (const Parameter& input : model->inputs()) operands.push_back(input.name);
    return SetNode(node, operands, [model](Builder& builder, const Values& values, size_t) {
      return CallFunction(builder, model, values);
    });
  }

  absl::StatusOr<Tracer> DecodeSubgraph(const NodeProto& node, const std::string& name,
                                        const Names& inputs) const {
    const auto found = node.graphs().find(name);
    if (found == node.graphs().end()) return InvalidArgument("missing graph %s", Quote(name));
    absl::StatusOr<Tracer> tracer = Decoder(found->second, payloads_, surroundings_).Decode(inputs);
    RETURN_IF_ERROR(About(tracer.status(), "graph", name));
    return tracer;
  }

  absl::Status DecodeIf(const NodeProto& node) {
    Names names = InputNamesOf(node);
    if (std::erase(names, "condition") == 0) return InvalidArgument("missing input \"condition\"");
    ASSIGN_OR_RETURN(const Tracer then, DecodeSubgraph(node, "then", names));
    ASSIGN_OR_RETURN(const Tracer otherwise, DecodeSubgraph(node, "else", names));
    const int count = node.graphs().at("then").outputs_size();
    if (const int other = node.graphs().at("else").outputs_size(); other != count) {
      return InvalidArgument("\"then\" has %d outputs, and \"else\" has %d", count, other);
    }
    names.insert(names.begin(), "condition");
    return SetNode(node, names, [=](Builder& builder, const Values& values, size_t) {
      return If(builder, values[0], then, otherwise, {values.begin() + 1, values.end()}, count);
    });
  }

  absl::Status DecodeLoop(const NodeProto& node) {
    const Attr declared[] = {{"carried", AttrType::kStrings, AttrValue::List()}};
    ASSIGN_OR_RETURN(AttrMap given, DecodeAttrs(node.attrs()));
    ASSIGN_OR_RETURN(const Attrs attrs, Attrs::Make(declared, std::move(given)));
    const std::vector<std::string> carried = attrs.Strings("carried");
    auto fixed = Sorted(node.inputs());
    if (fixed.erase("count") + fixed.erase("condition") == 0)
      return InvalidArgument("it needs the input \"count\" or \"condition\"");
    Names names = {"iteration", "condition"};
    for (const std::string& name : carried) {
      if (fixed.erase(name) == 0)
        return InvalidArgument("carried must name inputs, each once, got %s", Quote(name));
      names.push_back(name);
    }
    for (const auto& [name, value] : fixed) names.push_back(name);
    ASSIGN_OR_RETURN(const Tracer body, DecodeSubgraph(node, "body", names));
    const int64_t count = std::ssize(carried);
    const int64_t stacked = node.graphs().at("body").outputs_size() - 1 - count;
    if (stacked < 0)
      return InvalidArgument("the body must give a condition and %d carried values", count);
    names[0] = "count";
    return SetNode(node, names, [=](Builder& builder, const Values& values, size_t) {
      const auto rest = values.begin() + 2 + count;
      return Loop{body,
                  values[0],
                  values[1],
                  {values.begin() + 2, rest},
                  {rest, values.end()},
                  static_cast<size_t>(stacked)}
          .AddTo(builder);
    });
  }

  const v1::Graph& proto_;
  const Payloads& payloads_;
  const Surroundings& surroundings_;
  absl::flat_hash_map<std::string_view, Declared> scope_;
  std::map<std::string_view, int> counts_;  // By kind.
  Script script_;
};

int64_t CountNodes(const v1::Graph& proto) {
  int64_t count = proto.nodes_size();
  for (const NodeProto& node : proto.nodes()) {
    for (const auto& [name, graph] : node.graphs()) count += CountNodes(graph);
  }
  return count;
}

}  // namespace

int64_t GraphBytes(const v1::Graph& proto, const Payloads& payloads) {
  if (!CheckLimits(proto, 0).ok()) return 0;
  int64_t bytes = BookkeepingBytes(proto);
  for (const auto& [name, tensor] : proto.constants()) {
    const absl::StatusOr<TensorSummary> summary = InspectTensor(tensor, payloads);
    if (summary.ok()) bytes = SaturatingAdd(bytes, summary->footprint);
  }
  for (const NodeProto& node : proto.nodes()) {
    for (const auto& [name, graph] : node.graphs())
      bytes = SaturatingAdd(bytes, GraphBytes(graph, payloads));
  }
  return bytes;
}

absl::StatusOr<Definition> DecodeGraph(const v1::Graph& proto, const Payloads& payloads,
                                       std::span<const std::string_view> input_names,
                                       const Surroundings& surroundings) {
  RETURN_IF_ERROR(CheckLimits(proto, input_names.size()));
  Definition definition = {.inputs = {},
                           .outputs = {proto.outputs().begin(), proto.outputs().end()},
                           .trace = nullptr,
                           .trace_cost = kNodeCost * static_cast<double>(CountNodes(proto))};
  for (const v1::Graph::Input& input : proto.inputs()) {
    RETURN_IF_ERROR(
        About(DecodeInput(input, proto.format_version() >= 2, definition.inputs.emplace_back()),
              "input", input.name()));
  }
  if (proto.inputs().empty()) {
    for (const std::string_view name : input_names)
      definition.inputs.push_back({std::string(name)});
  }
  Names names;
  for (const Parameter& input : definition.inputs) names.push_back(input.name);
  ASSIGN_OR_RETURN(definition.trace, Decoder(proto, payloads, surroundings).Decode(names));
  return definition;
}

}  // namespace tensord
