#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "kernels/core/status.h"
#include "server/engine/ir/builder.h"

// What a lowering sees of a node.
namespace tensord::onnx {

// A graph in an attribute. It takes its own inputs, and then all that its node captures.
struct Subgraph {
  Tracer trace;
  size_t inputs = 0;
  size_t outputs = 0;
};

using Attribute = std::variant<Tensor, Subgraph>;

// A node as the file has it.
struct Invoked {
  std::string_view op_type;
  int64_t version = 0;        // Of its domain's opset.
  size_t inputs = 0;          // Its other operands are what its graphs capture.
  std::vector<bool> outputs;  // Whether each has a name.
  std::map<std::string, Attribute, std::less<>> attributes = {};
};

// A node and its operands. Whatever is missing or of the wrong kind fails the builder and gives a
// harmless stand-in, so a lowering need check only before it indexes by a number from the file.
class Op {
 public:
  Op(Builder& builder, const Invoked& node, Values operands, size_t wanted)
      : builder_(builder), node_(node), operands_(std::move(operands)), wanted_(wanted) {}

  Builder& builder() const { return builder_; }
  bool ok() const { return builder_.ok(); }
  int64_t version() const { return node_.version; }
  size_t outputs() const { return node_.outputs.size(); }
  // Whether the graph reads this output or a later one.
  bool Wants(size_t output) const { return output < wanted_; }

  template <class... Parts>
  Value Fail(const absl::FormatSpec<Parts...>& format, const Parts&... parts) const {
    return FailWith(InvalidArgument(format, parts...));
  }
  // Says whether the builder is still good.
  template <class... Parts>
  bool Require(bool condition, const absl::FormatSpec<Parts...>& format,
               const Parts&... parts) const {
    if (!condition) Fail(format, parts...);
    return ok();
  }

  // Inputs.
  Value operator[](size_t position) const;
  Value Ranked(size_t position, int min_rank, int max_rank = kMaxRank) const;
  Value Optional(size_t position) const;
  Values Inputs(size_t first = 0) const;
  Values Captures() const;
  // What older versions have as an attribute, and newer ones as an input. May be none.
  Value InputOrAttribute(size_t position, std::string_view name) const;
  // Makes 16-bit floats float32, but for weights. One that Narrow gave is not rounded at all, so a
  // model of float16 runs, and is fused, as one of float32.
  void Widen();
  // Gives a float32 result the dtype that the first float operand had.
  Value Narrow(Value result) const;

  // Attributes. One that has no fallback is required.
  bool Has(std::string_view name) const { return Find(name) != nullptr; }
  int64_t Int(std::string_view name, std::optional<int64_t> fallback = {}) const;
  bool Flag(std::string_view name, bool fallback = false) const {
    return Int(name, fallback ? 1 : 0) != 0;
  }
  // In [1, 2^31).
  int64_t Count(std::string_view name, std::optional<int64_t> fallback = {}) const;
  double Float(std::string_view name, std::optional<double> fallback = {}) const;
  DType Type(std::string_view name, std::optional<DType> fallback = {}) const;
  std::string String(std::string_view name, std::string_view fallback = "") const;
  // One of `choices`, of which the first is the default.
  std::string_view Choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  // These are empty if the attribute is left out.
  Dims Ints(std::string_view name) const;
  std::vector<double> Floats(std::string_view name) const;
  std::vector<std::string> Strings(std::string_view name) const;
  Value Constant(std::string_view name) const;
  // Exactly `count` numbers in [least, 2^31), which all are `least` if it is left out.
  Dims Ints(std::string_view name, int count, int64_t least) const;
  const Subgraph& Graph(std::string_view name) const;
  // An attribute that nothing has asked for.
  std::optional<std::string_view> Unread() const;

  // What a lowering cannot do without. If only a call can tell, these fail with NotKnownYet, and
  // the node is lowered again for each call's values. An input that is left out has no elements.
  const Tensor* Known(Value input);
  Dims KnownInts(Value input);
  int64_t KnownInt(Value input, std::optional<int64_t> fallback = {});
  std::vector<double> KnownNumbers(Value input);
  Sizes Formulas(Value input);
  int64_t Fixed(const Size& size) const;  // At most kMaxElements, so that a few add up.
  // The operands whose values were missed.
  const std::set<size_t>& missed() const { return missed_; }

 private:
  Value FailWith(const absl::Status& status) const;
  const Attribute* Find(std::string_view name) const;
  const Tensor* FindTensor(std::string_view name, DTypeSet dtypes) const;
  template <class T>
  T One(std::string_view name, const std::vector<T>& items, std::optional<T> fallback) const;

  Builder& builder_;
  const Invoked& node_;
  Values operands_;
  size_t wanted_;
  std::optional<DType> first_float_;
  std::set<size_t> missed_;
  mutable std::set<const Attribute*> read_;
};

}  // namespace tensord::onnx
