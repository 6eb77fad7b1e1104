#include "server/engine/ir/builder.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/convert.h"
#include "kernels/core/shape_rule.h"
#include "kernels/core/status_macros.h"
#include "server/engine/ir/size_arithmetic.h"

namespace tensord {
namespace {

// With a node's call and step, and what rewriting and planning need for a while.
constexpr int64_t kBytesPerNode = 1536;
constexpr int64_t kBytesPerValue = sizeof(ValueInfo) + 128;

// Folding up to this much at once lets later nodes see the result.
constexpr int64_t kMaxTrivialElements = 4096;
constexpr Nanoseconds kMaxTrivialCost = 100e3;

bool IsKnown(const Size& size) { return size.known(); }
bool IsConstant(const Size& size) { return size.constant().has_value(); }

// For a kernel with no shape rule: dtypes and ranks do not depend on sizes, so any valid call
// tells.
std::vector<SymbolicSpec> InferBySample(const KernelCall& call,
                                        std::span<const SymbolicSpec> inputs) {
  const absl::StatusOr<Step> step = call.PlanSample(inputs, 1);
  std::vector<SymbolicSpec> outputs;
  if (!step.ok() || !step->shapes_known() || call.kernel().outputs.empty()) return outputs;
  for (const TensorSpec& spec : step->outputs()) {
    outputs.push_back({spec.dtype, Sizes(spec.rank(), Size::Unknown())});
  }
  return outputs;
}

}  // namespace

absl::Status NotKnownYet(std::string_view what) {
  return absl::FailedPreconditionError(absl::StrFormat("%s is not known until it runs", what));
}

const Type& Value::type() const {
  static const auto* const unknown = new Type();
  return id_ == kNone ? *unknown : builder_->graph().values[id_].type;
}

const SymbolicSpec& Value::spec() const {
  static const auto* const placeholder = new SymbolicSpec();
  if (type()) return *type();
  builder_->Fail(NotKnownYet("an input's type"));
  return *placeholder;
}

int Value::axis(int64_t axis) const {
  const absl::StatusOr<int> resolved = ResolveAxis("axis", axis, rank());
  if (!resolved.ok()) builder_->Fail(resolved.status());
  return resolved.value_or(0);
}

Size Value::dim(int64_t axis) const {
  const int resolved = this->axis(axis);
  return resolved < rank() ? dims()[resolved] : 1;
}

const Tensor* Value::constant() const {
  if (id_ == kNone) return nullptr;
  const Tensor& tensor = builder_->graph().values[id_].constant;
  return tensor.has_value() ? &tensor : nullptr;
}

std::optional<Sizes> Value::elements() const {
  if (id_ == kNone) return std::nullopt;
  return constant() != nullptr ? SizesOf(*constant()) : builder_->graph().values[id_].elements;
}

std::optional<double> Value::number() const {
  const Tensor* tensor = constant();
  if (tensor == nullptr || tensor->num_elements() != 1 || !kReals.contains(tensor->dtype())) {
    return std::nullopt;
  }
  double number = 0;
  ConvertElements(tensor->dtype(), tensor->data(), DType::kFloat64, &number, 1);
  return number;
}

const Node* Value::producer() const {
  const int node = id_ == kNone ? kNone : builder_->graph().values[id_].producer;
  return node == kNone ? nullptr : &builder_->graph().nodes[node];
}

Value Value::input(std::string_view name) const {
  const KernelCall& call = *producer()->call;
  const std::vector<tensord::Input>& declared = call.kernel().inputs;
  const size_t i = std::ranges::find(declared, name, &tensord::Input::name) - declared.begin();
  if (i == declared.size() || call.layout()[i] == call.layout()[i + 1]) return {};
  return {*builder_, producer()->inputs[call.layout()[i]]};
}

Values Value::inputs() const {
  Values values;
  for (const ValueId input : producer()->inputs) values.emplace_back(*builder_, input);
  return values;
}

Value Builder::Fail(const absl::Status& status) {
  status_.Update(status);
  return {*this, kNone};
}

Value Builder::AddValue(ValueInfo info) {
  const auto id = static_cast<ValueId>(graph_.values.size());
  for (int axis = 0; info.type && axis < info.type->rank(); ++axis) {
    if (Size& size = info.type->dims[axis]; !size.known()) size = SymbolOf(id, axis);
  }
  graph_.values.push_back(std::move(info));
  status_.Update(graph_.bookkeeping.Add(kBytesPerValue, environment_.account));
  return {*this, id};
}

Value Builder::Input(Type type) {
  ++graph_.input_count;
  return AddValue({std::move(type)});
}

Value Builder::Constant(absl::StatusOr<Tensor> tensor) {
  if (!tensor.ok()) return Fail(tensor.status());
  return AddValue({SymbolicSpec::Of(tensor->spec()), *std::move(tensor)});
}

Value Builder::Scalar(double number, DType dtype) {
  if (dtype == DType::kString) return Fail(InvalidArgument("strings are not numbers"));
  absl::StatusOr<Tensor> tensor = Tensor::Allocate({dtype, {}}, environment_.account);
  if (tensor.ok()) ConvertElements(DType::kFloat64, &number, dtype, tensor->mutable_data(), 1);
  return Constant(std::move(tensor));
}

Value Builder::OfSizes(const Sizes& elements, const TensorSpec& spec) {
  const Args args = {{"values", elements}, {"shape", spec.dims()}, {"dtype", spec.dtype}};
  const Value value = CallAll(SizesKernel(), {}, args, 1)[0];
  if (value.producer() != nullptr) graph_.values[value.id()].elements = elements;
  return value;
}

Values Builder::CallAll(std::string_view kernel, const Values& inputs, Args args, size_t outputs) {
  const absl::StatusOr<const Kernel*> found = options_.registry->Find(kernel);
  if (!found.ok()) return Values(outputs, Fail(found.status()));
  return CallAll(**found, inputs, std::move(args), outputs);
}

Values Builder::CallAll(const Kernel& kernel, const Values& inputs, Args args, size_t outputs) {
  std::vector<std::string> names;
  Values given;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i]) continue;
    const size_t position = std::min(i, kernel.inputs.size() - 1);
    names.push_back(ItemName(kernel.inputs[position], static_cast<int64_t>(i - position)));
    given.push_back(inputs[i]);
  }
  AttrMap attrs;
  Args fed;
  std::vector<std::string_view> fed_names;
  for (Arg& arg : args) {
    if (auto* literal = std::get_if<AttrValue>(&arg.value)) {
      attrs.emplace_back(arg.name, std::move(*literal));
    } else if (const auto* tensor = std::get_if<Value>(&arg.value); !tensor || *tensor) {
      fed_names.push_back(arg.name);
      fed.push_back(std::move(arg));
    }
  }
  absl::StatusOr<KernelCall> call =
      KernelCall::Make(kernel, std::vector<std::string_view>(names.begin(), names.end()),
                       std::move(attrs), fed_names);
  if (!call.ok()) return Values(outputs, Fail(InNode(call.status(), name_, kernel.name)));
  return Add(std::make_shared<KernelCall>(*std::move(call)), given, fed, outputs);
}

Value Builder::CallLike(Value like, const Kernel& kernel, const Args& changes) {
  Args args;
  const auto set = [&args](const Arg& arg) {
    std::erase_if(args, [&](const Arg& old) { return old.name == arg.name; });
    args.push_back(arg);
  };
  const Node& node = *like.producer();
  for (const Attr& attr : node.call->kernel().attrs) {
    if (std::ranges::count(kernel.attrs, attr.name, &Attr::name) == 0) continue;
    set({attr.name, like.attrs().Value(attr.name)});
  }
  for (const Feed& feed : node.feeds) {
    set(feed.tensor == kNone ? Arg(feed.attr, feed.formulas)
                             : Arg(feed.attr, Value(*this, feed.tensor)));
  }
  Values inputs;
  for (const tensord::Input& input : kernel.inputs) inputs.push_back(like.input(input.name));
  for (const Arg& change : changes) {
    const auto input = std::ranges::find(kernel.inputs, change.name, &tensord::Input::name);
    if (input == kernel.inputs.end()) {
      set(change);
    } else {
      inputs[input - kernel.inputs.begin()] = std::get<Value>(change.value);
    }
  }
  return CallAll(kernel, inputs, std::move(args), 1)[0];
}

Values Builder::Add(std::shared_ptr<const KernelCall> call, const Values& inputs, const Args& fed,
                    size_t outputs) {
  status_.Update(environment_.Checkpoint());
  if (!ok()) return Values(outputs, Fail(status_));
  const std::string_view kind = call->kernel().name;
  Node node = {.name = name_, .call = std::move(call)};
  for (const Value& input : inputs) node.inputs.push_back(input.id());
  absl::StatusOr<Values> results = TryAdd(node, fed, outputs);
  if (!results.ok()) return Values(outputs, Fail(InNode(results.status(), name_, kind)));
  return *std::move(results);
}

Values Builder::Add(std::shared_ptr<const Control> control, const Values& inputs,
                    std::span<const Type> outputs) {
  if (!ok()) return Values(outputs.size(), Fail(status_));
  Node node = {.name = name_, .control = std::move(control)};
  for (const Value& input : inputs) node.inputs.push_back(input.id());
  return Append(std::move(node), outputs);
}

absl::StatusOr<Values> Builder::TryAdd(Node& node, const Args& fed, size_t outputs) {
  if (!fed.empty()) RETURN_IF_ERROR(AttachFeeds(node, fed));
  ASSIGN_OR_RETURN(std::vector<Type> types, Infer(node));
  if (types.empty()) {
    const size_t declared = node.call->kernel().outputs.size();
    types.resize(declared > 0 ? declared : outputs);
  }
  RETURN_IF_ERROR(CheckOutputCount(outputs, types.size()));

  Values results;
  if (IsTrivialToFold(node)) {
    ASSIGN_OR_RETURN(Tensors tensors, Evaluate(node));
    for (Tensor& tensor : tensors) results.push_back(Constant(std::move(tensor)));
    ++graph_.rewrites["folded constant"];
    return results;
  }
  results = Append(std::move(node), types);
  ASSIGN_OR_RETURN(std::vector<Sizes> elements, ElementsOf(results));
  for (size_t i = 0; i < elements.size(); ++i) {
    const std::optional<TensorSpec> spec = results[i].type()->ToStatic();
    if (spec && std::ranges::all_of(elements[i], IsKnown)) {
      results[i] = OfSizes(elements[i], *spec);
    } else {
      graph_.values[results[i].id()].elements = std::move(elements[i]);
    }
  }
  return results;
}

// What is constant goes into the call at once.
absl::Status Builder::AttachFeeds(Node& node, const Args& fed) {
  auto call = std::make_shared<KernelCall>(*node.call);
  node.call = call;
  for (const Arg& arg : fed) {
    // The declaration's spelling outlives the graph.
    const auto attr = std::ranges::find(call->kernel().attrs, arg.name, &Attr::name);
    const Value* tensor = std::get_if<Value>(&arg.value);
    if (tensor != nullptr && tensor->constant() != nullptr) {
      ASSIGN_OR_RETURN(AttrValue::List items, AttrItems(*tensor->constant()));
      RETURN_IF_ERROR(call->Set(arg.name, std::move(items)));
      continue;
    }
    const std::optional<Sizes> sizes = tensor ? tensor->elements() : std::get<Sizes>(arg.value);
    if (!sizes || !std::ranges::all_of(*sizes, IsKnown)) {
      if (tensor == nullptr) return NotKnownYet(arg.name);
      node.feeds.push_back({.attr = attr->name, .tensor = tensor->id()});
    } else if (std::ranges::all_of(*sizes, IsConstant)) {
      AttrValue::List items;
      for (const Size& size : *sizes) items.emplace_back(*size.constant());
      RETURN_IF_ERROR(call->Set(arg.name, std::move(items)));
    } else {
      node.feeds.push_back({attr->name, *sizes});
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<Type>> Builder::Infer(Node& node) {
  absl::InlinedVector<TensorSpec, 3> fixed;
  for (const ValueId input : node.inputs) {
    const Type& type = graph_.values[input].type;
    if (!type) return std::vector<Type>();
    if (std::optional<TensorSpec> spec = type->ToStatic()) fixed.push_back(*std::move(spec));
  }
  std::vector<Type> types;
  if (fixed.size() == node.inputs.size() && node.feeds.empty()) {
    for (const TensorSpec& spec : fixed) RETURN_IF_ERROR(CheckShape(spec.shape));
    ASSIGN_OR_RETURN(Step step, node.call->Plan(fixed));
    node.step = std::make_shared<const Step>(std::move(step));
    if (node.step->shapes_known()) {
      for (const TensorSpec& spec : node.step->outputs())
        types.emplace_back(SymbolicSpec::Of(spec));
      return types;
    }
  }
  std::vector<SymbolicSpec> inputs;
  for (const ValueId input : node.inputs) inputs.push_back(*graph_.values[input].type);
  ASSIGN_OR_RETURN(std::vector<SymbolicSpec> outputs, InferByRule(node, inputs));
  if (node.call->kernel().shapes == nullptr && node.feeds.empty()) {
    outputs = InferBySample(*node.call, inputs);
  }
  for (SymbolicSpec& output : outputs) {
    if (output.rank() > kMaxRank) return std::vector<Type>();  // The plan will refuse it.
    types.emplace_back(std::move(output));
  }
  return types;
}

absl::StatusOr<std::vector<SymbolicSpec>> Builder::InferByRule(
    const Node& node, std::span<const SymbolicSpec> inputs) {
  std::vector<FedAttr> fed;
  for (const Feed& feed : node.feeds) {
    const std::optional<Sizes> elements =
        feed.tensor == kNone ? feed.formulas : ElementsOrUnknown({*this, feed.tensor});
    if (!elements) return std::vector<SymbolicSpec>();
    fed.push_back({feed.attr, *elements});
  }
  return node.call->Infer(inputs, fed);
}

bool Builder::IsTrivialToFold(const Node& node) const {
  const auto is_constant = [this](ValueId id) { return graph_.values[id].constant.has_value(); };
  const auto is_small = [](const TensorSpec& spec) {
    return spec.num_elements() <= kMaxTrivialElements;
  };
  if (node.step == nullptr || node.call->kernel().random ||
      !std::ranges::all_of(node.inputs, is_constant)) {
    return false;
  }
  return node.step->is_view() ||
         (node.step->shapes_known() && node.step->cost() <= kMaxTrivialCost &&
          std::ranges::all_of(node.step->outputs(), is_small));
}

absl::StatusOr<Tensors> Builder::Evaluate(const Node& node) const {
  Tensors inputs;
  for (const ValueId input : node.inputs) inputs.push_back(graph_.values[input].constant);
  return node.step->Run(environment_, std::span(inputs));
}

Values Builder::Append(Node node, std::span<const Type> types) {
  const int index = static_cast<int>(graph_.nodes.size());
  Values results;
  for (const Type& type : types) {
    node.outputs.push_back(results.emplace_back(AddValue({.type = type, .producer = index})).id());
  }
  const int64_t bytes = kBytesPerNode + std::ssize(node.name) + 32 * std::ssize(node.inputs);
  status_.Update(graph_.bookkeeping.Add(bytes, environment_.account));
  graph_.nodes.push_back(std::move(node));
  graph_.order.push_back(index);
  return results;
}

Value operator+(Value a, Value b) { return a.builder().Call("Add", {a, b}); }
Value operator-(Value a, Value b) { return a.builder().Call("Sub", {a, b}); }
Value operator*(Value a, Value b) { return a.builder().Call("Multiply", {a, b}); }
Value operator/(Value a, Value b) { return a.builder().Call("RealDiv", {a, b}); }
Value operator+(Value a, double b) { return a + a.builder().Scalar(b, a.dtype()); }
Value operator*(Value a, double b) { return a * a.builder().Scalar(b, a.dtype()); }

Value Cast(Value x, DType dtype) {
  if (x.type() && x.dtype() == dtype) return x;
  return x.builder().Call("Cast", {x}, {{"dtype", dtype}});
}

Value Reshape(Value x, Sizes dims) {
  return x.builder().Call("Reshape", {x}, {{"shape", std::move(dims)}});
}

Value Transpose(Value x, const Dims& perm) {
  return x.builder().Call("Transpose", {x}, {{"perm", perm}});
}

}  // namespace tensord
