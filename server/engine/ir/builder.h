// Adds nodes to a graph, and works out at once all that can be known of their results.
//
// The first error sticks to the builder, and whatever is built after it is a placeholder. So a
// computation can be written as an expression, and the status checked once.

#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "kernels/core/registry.h"
#include "kernels/core/run_context.h"
#include "server/engine/ir/graph.h"

namespace tensord {

class Builder;
class WeightPool;

// How graphs are turned into programs.
struct CompileOptions {
  const Registry* registry = nullptr;

  // Set for a graph that runs often. Its sizes then stay free, its constants are folded and packed,
  // and those with the same bytes are kept once.
  std::shared_ptr<WeightPool> weights = nullptr;

  bool rewrite = true;

  // Lets products with constant weights round their operands to bfloat16.
  bool bfloat16 = false;
};

// A value of the graph that is being built, or none, as for an optional input that is left out.
class Value {
 public:
  Value() = default;
  Value(Builder& builder, ValueId id) : builder_(&builder), id_(id) {}

  explicit operator bool() const { return builder_ != nullptr; }
  bool operator==(const Value& other) const = default;

  Builder& builder() const { return *builder_; }
  ValueId id() const { return id_; }
  const Type& type() const;

  // If the type is not known, these fail the builder with NotKnownYet.
  DType dtype() const { return spec().dtype; }
  int rank() const { return spec().rank(); }
  const Sizes& dims() const { return spec().dims; }
  Size dim(int64_t axis) const;

  // Maps an axis in [-rank, rank) to [0, rank), or fails the builder.
  int axis(int64_t axis) const;

  // Null or nothing, unless the value is a constant, or a small tensor of sizes.
  const Tensor* constant() const;
  std::optional<Sizes> elements() const;

  // Of a constant with one real element.
  std::optional<double> number() const;

  // Null for an input or a constant.
  const Node* producer() const;
  // Whether its producer is a kernel or a control of that name.
  bool IsMadeBy(std::string_view kind) const {
    return producer() != nullptr && producer()->kind() == kind;
  }

  // Of the kernel call that made this value. An input that it left out or does not have is none.
  const Attrs& attrs() const { return producer()->call->attrs(); }
  Value input(std::string_view name) const;
  std::vector<Value> inputs() const;

 private:
  const SymbolicSpec& spec() const;

  Builder* builder_ = nullptr;
  ValueId id_ = kNone;
};

using Values = std::vector<Value>;

// An attribute of a call: a literal, formulas, or the elements of a value.
struct Arg {
  template <std::convertible_to<AttrValue> T>
  Arg(std::string_view name, T value) : name(name), value(AttrValue(std::move(value))) {}
  Arg(std::string_view name, DType dtype) : Arg(name, std::string(DTypeName(dtype))) {}
  Arg(std::string_view name, const Dims& dims) : Arg(name, Sizes(dims.begin(), dims.end())) {}
  Arg(std::string_view name, const Size& size) : Arg(name, Sizes{size}) {}
  Arg(std::string_view name, Sizes sizes) : name(name), value(std::move(sizes)) {}
  Arg(std::string_view name, Value tensor) : name(name), value(tensor) {}

  std::string_view name;
  std::variant<AttrValue, Sizes, Value> value;
};

using Args = std::vector<Arg>;

// Writes a computation on `inputs` into a builder. It owns all that it needs.
using Tracer = std::function<Values(Builder&, const Values& inputs)>;

// The error of asking for what is known only when the graph runs.
absl::Status NotKnownYet(std::string_view what);

class Builder {
 public:
  Builder(Graph& graph, const CompileOptions& options, const Environment& environment)
      : graph_(graph), options_(options), environment_(environment) {}

  Graph& graph() const { return graph_; }
  const CompileOptions& options() const { return options_; }
  const Environment& environment() const { return environment_; }

  bool ok() const { return status_.ok(); }
  const absl::Status& status() const { return status_; }
  absl::Status TakeStatus() { return std::exchange(status_, absl::OkStatus()); }

  // Keeps the first error, and gives a placeholder.
  Value Fail(const absl::Status& status);

  // Of the nodes that are added from now on.
  const std::string& name() const { return name_; }
  void set_name(std::string name) { name_ = std::move(name); }

  // Before any other value. Unknown sizes become symbols.
  Value Input(Type type);

  Value Constant(absl::StatusOr<Tensor> tensor);
  Value Scalar(double number, DType dtype);

  // A tensor with these elements, of a static shape or else a vector.
  Value OfSizes(const Sizes& elements, const TensorSpec& spec);
  Value OfSizes(const Sizes& elements) {
    return OfSizes(elements, {DType::kInt64, {std::ssize(elements)}});
  }

  // `inputs` go by their position in the kernel's declaration; a list takes all that remain. Gives
  // at least `outputs` results.
  Values CallAll(const Kernel& kernel, const Values& inputs, Args args, size_t outputs);
  Values CallAll(std::string_view kernel, const Values& inputs, Args args, size_t outputs);
  Value Call(std::string_view kernel, const Values& inputs, Args args = {}) {
    return CallAll(kernel, inputs, std::move(args), 1)[0];
  }

  // Calls `kernel` with the inputs and attributes of the call that made `like`, and then `changes`,
  // which name inputs as well as attributes.
  Value CallLike(Value like, const Kernel& kernel, const Args& changes);
  Value CallLike(Value like, const Args& changes) {
    return CallLike(like, like.producer()->call->kernel(), changes);
  }

  // For a call that has been checked. `inputs` are in flat order; `fed` has what it left open.
  Values Add(std::shared_ptr<const KernelCall> call, const Values& inputs, const Args& fed,
             size_t outputs);

  Values Add(std::shared_ptr<const Control> control, const Values& inputs,
             std::span<const Type> outputs);

  // The results of a node whose inputs are all constants.
  absl::StatusOr<Tensors> Evaluate(const Node& node) const;

 private:
  absl::StatusOr<Values> TryAdd(Node& node, const Args& fed, size_t outputs);
  absl::Status AttachFeeds(Node& node, const Args& fed);
  absl::StatusOr<std::vector<Type>> Infer(Node& node);
  absl::StatusOr<std::vector<SymbolicSpec>> InferByRule(const Node& node,
                                                        std::span<const SymbolicSpec> inputs);
  bool IsTrivialToFold(const Node& node) const;
  Values Append(Node node, std::span<const Type> types);
  Value AddValue(ValueInfo info);

  Graph& graph_;
  const CompileOptions& options_;
  const Environment& environment_;
  absl::Status status_;
  std::string name_;
};

// The kernels that are written most. A number takes the dtype of the other operand.
Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
Value operator+(Value a, double b);
Value operator*(Value a, double b);
Value Cast(Value x, DType dtype);
Value Reshape(Value x, Sizes dims);
Value Transpose(Value x, const Dims& perm);

}  // namespace tensord
