#include "server/formats/onnx/graph_reader.h"

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "kernels/core/status.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"
#include "server/formats/onnx/operator.h"
#include "server/formats/onnx/tensors.h"

namespace tensord::onnx {
namespace {

using Names = std::vector<std::string_view>;
using Nodes = google::protobuf::RepeatedPtrField<file::Node>;
using Opsets = google::protobuf::RepeatedPtrField<file::Opset>;

// What an entry, an operand or an attribute keeps in memory, beyond its name and its tensor.
constexpr int64_t kPartBytes = 320;

std::string_view DomainOf(std::string_view domain) { return domain.empty() ? kStandard : domain; }

template <class Messages>
Names NamesOf(const Messages& messages) {
  Names names;
  for (const auto& message : messages) names.push_back(message.name());
  return names;
}

Names InitializerNames(const file::Graph& graph) {
  Names names = NamesOf(graph.initializers());
  for (const file::SparseTensor& sparse : graph.sparse_initializers())
    names.push_back(sparse.values().name());
  return names;
}

Names FreeInputNames(const file::Graph& graph) {
  Names names;
  for (const file::Declaration* input : FreeInputs(graph)) names.push_back(input->name());
  return names;
}

// Adds the names that the graphs in a node's attributes use without defining them.
void AddCaptures(const file::Node& node, std::set<std::string_view>& captures) {
  for (const file::Attribute& attribute : node.attributes()) {
    const file::Graph& graph = attribute.graph();
    std::set<std::string_view> used;
    for (const file::Declaration& output : graph.outputs()) used.insert(output.name());
    for (const file::Node& inner : graph.nodes()) {
      used.insert(inner.inputs().begin(), inner.inputs().end());
      AddCaptures(inner, used);
    }
    used.erase("");
    for (const file::Node& inner : graph.nodes()) {
      for (const std::string& name : inner.outputs()) used.erase(name);
    }
    for (const Names& names : {NamesOf(graph.inputs()), InitializerNames(graph)}) {
      for (const std::string_view name : names) used.erase(name);
    }
    captures.merge(used);
  }
}

// What holds for the nodes of the model's graph or of a function, and for the graphs within them.
struct Frame {
  absl::flat_hash_map<std::string_view, int64_t> opsets;
  absl::flat_hash_map<std::string_view, const file::Attribute*> arguments = {};
};

void AddOpsets(const Opsets& opsets, Frame& frame) {
  for (const file::Opset& opset : opsets) frame.opsets[DomainOf(opset.domain())] = opset.version();
}

// A graph or a function.
struct Body {
  Names inputs;
  const Nodes& nodes;
  Names outputs;
  const file::Graph& initializers = file::Graph::default_instance();
  Names captures = {};  // They follow the inputs, and its own names hide them.
};

// A script with the names of its values.
class Scope {
 public:
  void Add(Script::Entry entry) { script.entries.push_back(std::move(entry)); }

  // Names an output of the entry that is added next.
  absl::Status Define(std::string_view name, int output = 0) {
    const Script::Ref ref = {static_cast<int>(script.entries.size()), output};
    if (name.empty() || own_.emplace(name, ref).second) return absl::OkStatus();
    return InvalidArgument("the name %s is given to two values", Quote(name));
  }

  void Capture(std::string_view name) {
    captured_[name] = {static_cast<int>(script.entries.size())};
  }

  absl::StatusOr<Script::Ref> Find(std::string_view name) const {
    for (const auto* names : {&own_, &captured_}) {
      if (const auto found = names->find(name); found != names->end()) return found->second;
    }
    return InvalidArgument("nothing gives the value %s", Quote(name));
  }

  Script script;

 private:
  absl::flat_hash_map<std::string_view, Script::Ref> own_;
  absl::flat_hash_map<std::string_view, Script::Ref> captured_;
};

class Reader {
 public:
  Reader(const file::Model& model, const Payloads& payloads, const Surroundings& surroundings)
      : environment_(surroundings.environment), tensors_(payloads, surroundings) {
    for (const file::Function& function : model.functions()) {
      functions_[{DomainOf(function.domain()), function.name(), function.overload()}] = &function;
    }
  }

  absl::StatusOr<Tracer> Read(const Body& body, const Frame& frame, int depth) {
    if (depth > kMaxNesting) {
      return InvalidArgument(
          "graphs and function calls may nest %d deep; a function cannot call itself", kMaxNesting);
    }
    Scope scope;
    RETURN_IF_ERROR(AddSources(body, scope));
    const size_t first = scope.script.entries.size();
    for (const file::Node& node : body.nodes) {
      for (int i = 0; i < node.outputs_size(); ++i)
        RETURN_IF_ERROR(scope.Define(node.outputs(i), i));
      scope.Add({node.name().empty() && node.outputs_size() > 0 ? node.outputs(0) : node.name()});
    }
    int64_t bytes = 0;
    for (int i = 0; i < body.nodes.size(); ++i) {
      Script::Entry& entry = scope.script.entries[first + i];
      RETURN_IF_ERROR(InNode(ReadNode(body.nodes[i], frame, depth, scope, entry), entry.name,
                             EscapeUnprintable(Truncate(body.nodes[i].op_type(), 64))));
      bytes += kPartBytes * body.nodes[i].attributes_size();
    }
    for (const std::string_view name : body.outputs) {
      ASSIGN_OR_RETURN(scope.script.outputs.emplace_back(), scope.Find(name));
    }
    for (const Script::Entry& entry : scope.script.entries) {
      bytes += kPartBytes + std::ssize(entry.name) +
               std::ssize(entry.operands) * int64_t{sizeof(Script::Ref)};
    }
    ASSIGN_OR_RETURN(scope.script.charge, MemoryCharge::Make(environment_.account, bytes));
    RETURN_IF_ERROR(scope.script.Sort());
    return TracerOf(std::move(scope.script));
  }

  absl::Status CheckNoneMissing() const {
    if (missing_.empty()) return absl::OkStatus();
    return InvalidArgument("these operators are not supported: %s", absl::StrJoin(missing_, ", "));
  }

 private:
  absl::Status AddSources(const Body& body, Scope& scope) {
    for (const std::string_view name : body.inputs) {
      RETURN_IF_ERROR(scope.Define(name));
      scope.Add({std::string(name)});
    }
    for (const std::string_view name : body.captures) {
      scope.Capture(name);
      scope.Add({std::string(name)});
    }
    const auto add = [&](const std::string& name, const auto& proto) {
      const absl::StatusOr<Tensor> tensor = tensors_.Decode(proto);
      RETURN_IF_ERROR(About(tensor.status(), "initializer", name));
      RETURN_IF_ERROR(scope.Define(name));
      scope.Add({.name = name, .constant = *tensor});
      return environment_.Checkpoint();
    };
    for (const file::Tensor& tensor : body.initializers.initializers()) {
      if (HasFourBits(tensor)) four_bits_.insert(tensor.name());
      RETURN_IF_ERROR(add(tensor.name(), tensor));
    }
    for (const file::SparseTensor& sparse : body.initializers.sparse_initializers()) {
      RETURN_IF_ERROR(add(sparse.values().name(), sparse));
    }
    return Count(std::ssize(scope.script.entries) + body.nodes.size() + std::ssize(body.outputs));
  }

  // A function counts again at each call.
  absl::Status Count(int64_t parts) {
    constexpr int64_t kMaxParts = 4 * kMaxGraphNodes;
    if ((parts_ += parts) <= kMaxParts) return environment_.Checkpoint();
    return InvalidArgument(
        "a model may have at most %d nodes, operands and initializers, with its functions written "
        "out",
        kMaxParts);
  }

  absl::Status ReadNode(const file::Node& node, const Frame& frame, int depth, const Scope& scope,
                        Script::Entry& entry) {
    std::set<std::string_view> captured;
    AddCaptures(node, captured);
    const Names captures(captured.begin(), captured.end());
    Names operands(node.inputs().begin(), node.inputs().end());
    operands.insert(operands.end(), captures.begin(), captures.end());
    RETURN_IF_ERROR(Count(std::ssize(operands) + node.attributes_size()));
    for (const std::string_view name : operands) {
      ASSIGN_OR_RETURN(entry.operands.emplace_back(),
                       name.empty() ? Script::Ref() : scope.Find(name));
      if (four_bits_.contains(name) && !captured.contains(name) &&
          node.op_type() != "DequantizeLinear" && node.op_type() != "GatherBlockQuantized") {
        return InvalidArgument("%s has 4 bits, so it can only be dequantized", Quote(name));
      }
    }

    const std::string_view domain = DomainOf(node.domain());
    if (const auto found = functions_.find({domain, node.op_type(), node.overload()});
        found != functions_.end()) {
      ASSIGN_OR_RETURN(entry.lower, ReadCall(node, *found->second, frame, depth));
      return absl::OkStatus();
    }
    const auto opset = frame.opsets.find(domain);
    Invoked invoked = {.op_type = "",
                       .version = opset == frame.opsets.end() ? 1 : opset->second,
                       .inputs = static_cast<size_t>(node.inputs_size()),
                       .outputs = {}};
    for (const std::string& name : node.outputs()) invoked.outputs.push_back(!name.empty());
    const Operator* row = FindOperator(domain, node.op_type(), invoked.version);
    if (row == nullptr) {
      missing_.insert(absl::StrFormat("%s (domain %s, opset %d)", Quote(node.op_type()),
                                      Quote(domain), invoked.version));
    }
    for (const auto& [name, attribute] : AttributesOf(node, frame)) {
      if (row == nullptr && !attribute->has_graph()) continue;
      absl::StatusOr<Attribute> value = ReadAttribute(*attribute, captures, frame, depth);
      RETURN_IF_ERROR(About(value.status(), "attribute", name));
      invoked.attributes.emplace(name, *std::move(value));
    }
    if (row == nullptr) return absl::OkStatus();
    invoked.op_type = row->name;
    entry.lower = LoweringOf(*row, std::move(invoked));
    return absl::OkStatus();
  }

  // With the caller's attributes in place of references. One that the caller lacks is left out.
  static std::map<std::string_view, const file::Attribute*> AttributesOf(const file::Node& node,
                                                                         const Frame& frame) {
    std::map<std::string_view, const file::Attribute*> attributes;
    for (const file::Attribute& attribute : node.attributes()) {
      if (attribute.reference().empty()) {
        attributes[attribute.name()] = &attribute;
      } else if (const auto given = frame.arguments.find(attribute.reference());
                 given != frame.arguments.end()) {
        attributes[attribute.name()] = given->second;
      }
    }
    return attributes;
  }

  absl::StatusOr<Attribute> ReadAttribute(const file::Attribute& attribute, const Names& captures,
                                          const Frame& frame, int depth) {
    if (HasFourBits(attribute.tensor()))
      return InvalidArgument("only an initializer may have 4 bits");
    if (!attribute.has_graph()) return tensors_.Decode(attribute);
    const file::Graph& graph = attribute.graph();
    const Body body = {FreeInputNames(graph), graph.nodes(), NamesOf(graph.outputs()), graph,
                       captures};
    ASSIGN_OR_RETURN(Tracer trace, Read(body, frame, depth + 1));
    return Subgraph{std::move(trace), body.inputs.size(), body.outputs.size()};
  }

  absl::StatusOr<Script::Lowering> ReadCall(const file::Node& node, const file::Function& function,
                                            const Frame& caller, int depth) {
    RETURN_IF_ERROR(
        Count(std::ssize(caller.opsets) + function.opsets_size() + function.defaults_size()));
    Frame frame = {caller.opsets};
    AddOpsets(function.opsets(), frame);
    for (const file::Attribute& attribute : function.defaults())
      frame.arguments[attribute.name()] = &attribute;
    for (const auto& [name, attribute] : AttributesOf(node, caller))
      frame.arguments[name] = attribute;
    const Body body = {{function.inputs().begin(), function.inputs().end()},
                       function.nodes(),
                       {function.outputs().begin(), function.outputs().end()}};
    ASSIGN_OR_RETURN(const Tracer trace, Read(body, frame, depth + 1));
    return [trace, inputs = body.inputs.size()](Builder& builder, Values operands, size_t) {
      operands.resize(inputs);
      return trace(builder, operands);
    };
  }

  const Environment& environment_;
  TensorDecoder tensors_;
  std::map<std::array<std::string_view, 3>, const file::Function*> functions_;
  absl::flat_hash_set<std::string_view> four_bits_;
  std::set<std::string> missing_;
  int64_t parts_ = 0;
};

}  // namespace

std::vector<const file::Declaration*> FreeInputs(const file::Graph& graph) {
  const Names names = InitializerNames(graph);
  const absl::flat_hash_set<std::string_view> initialized(names.begin(), names.end());
  std::vector<const file::Declaration*> inputs;
  for (const file::Declaration& input : graph.inputs()) {
    if (!initialized.contains(input.name())) inputs.push_back(&input);
  }
  return inputs;
}

absl::StatusOr<Tracer> ReadGraph(const file::Model& model, const Payloads& payloads,
                                 const Surroundings& surroundings) {
  Reader reader(model, payloads, surroundings);
  Frame frame;
  AddOpsets(model.opsets(), frame);
  const file::Graph& graph = model.graph();
  absl::StatusOr<Tracer> trace = reader.Read(
      {FreeInputNames(graph), graph.nodes(), NamesOf(graph.outputs()), graph}, frame, 0);
  RETURN_IF_ERROR(reader.CheckNoneMissing());
  return trace;
}

}  // namespace tensord::onnx
