#include "server/engine/ir/size_arithmetic.h"

#include <algorithm>
#include <numeric>
#include <string_view>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "kernels/core/convert.h"
#include "kernels/core/shape_rule.h"
#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

constexpr int64_t kMaxSizes = 4 * kMaxRank;

bool HoldsSizes(DType dtype) {
  return dtype == DType::kInt64 || dtype == DType::kInt32 || dtype == DType::kBool;
}

// Truth is 1 or 0.
Size IsLess(const Size& a, const Size& b) {
  if ((a - b).non_negative()) return 0;
  return (b - a - 1).non_negative() ? 1 : Min(1, Max(0, b - a));
}

Size IsOther(const Size& a, const Size& b) {
  return Differ(a, b) ? 1 : IsLess(a, b) + IsLess(b, a);
}

// A divisor that may be zero is left to the kernel, which reports it.
Size Quotient(const Size& a, const Size& b) {
  return Differ(b, 0) ? FloorDiv(a, b) : Size::Unknown();
}

// What a pointwise kernel makes of one element of each input.
using Formula = Size (*)(const Sizes& x);

const absl::flat_hash_map<std::string_view, Formula>& Formulas() {
  static const auto* const formulas = new absl::flat_hash_map<std::string_view, Formula>{
      {"Abs", [](const Sizes& x) { return Max(x[0], -x[0]); }},
      {"Add", [](const Sizes& x) { return x[0] + x[1]; }},
      {"Cast", [](const Sizes& x) { return x[0]; }},
      {"Equal", [](const Sizes& x) { return 1 - IsOther(x[0], x[1]); }},
      {"FloorDiv", [](const Sizes& x) { return Quotient(x[0], x[1]); }},
      {"Greater", [](const Sizes& x) { return IsLess(x[1], x[0]); }},
      {"GreaterEqual", [](const Sizes& x) { return 1 - IsLess(x[0], x[1]); }},
      {"Less", [](const Sizes& x) { return IsLess(x[0], x[1]); }},
      {"LessEqual", [](const Sizes& x) { return 1 - IsLess(x[1], x[0]); }},
      {"LogicalAnd", [](const Sizes& x) { return x[0] * x[1]; }},
      {"LogicalNot", [](const Sizes& x) { return 1 - x[0]; }},
      {"LogicalOr", [](const Sizes& x) { return Max(x[0], x[1]); }},
      {"Maximum", [](const Sizes& x) { return Max(x[0], x[1]); }},
      {"Minimum", [](const Sizes& x) { return Min(x[0], x[1]); }},
      {"Mod", [](const Sizes& x) { return x[0] - Quotient(x[0], x[1]) * x[1]; }},
      {"Multiply", [](const Sizes& x) { return x[0] * x[1]; }},
      {"Neg", [](const Sizes& x) { return -x[0]; }},
      {"NotEqual", [](const Sizes& x) { return IsOther(x[0], x[1]); }},
      {"Select",
       [](const Sizes& x) {
         if (x[0].constant()) return x[0] == 0 ? x[2] : x[1];
         return x[0] * x[1] + (1 - x[0]) * x[2];
       }},
      {"Sub", [](const Sizes& x) { return x[0] - x[1]; }},
      {"TruncateDiv",
       [](const Sizes& x) {
         if (!x[1].non_negative()) return Size::Unknown();
         return Quotient(Max(x[0], 0), x[1]) - Quotient(Max(-x[0], 0), x[1]);
       }},
  };
  return *formulas;
}

std::vector<Sizes> Compute(Formula formula, Value result, const std::vector<Sizes>& operands) {
  const Values inputs = result.inputs();
  const bool makes_truth = result.dtype() == DType::kBool && inputs.back().dtype() != DType::kBool;
  Sizes elements(*result.type()->num_elements().constant());
  for (size_t i = 0; i < elements.size(); ++i) {
    Sizes x;
    for (const Sizes& operand : operands) {
      if (operand.size() != 1 && operand.size() != elements.size()) return {};
      x.push_back(operand[operand.size() == 1 ? 0 : i]);
    }
    elements[i] = formula(x);
    if (makes_truth && x.size() == 1) elements[i] = IsOther(elements[i], 0);
    if (result.dtype() == DType::kBool && !makes_truth)
      elements[i] = Min(Max(elements[i], -elements[i]), 1);
  }
  return {elements};
}

// Runs a kernel that only moves elements on their numbers, to see where each one goes. Its
// inputs after the first say which.
absl::StatusOr<std::vector<Sizes>> Move(Value result, const std::vector<Sizes>& operands) {
  const KernelCall& call = *result.producer()->call;
  const Values inputs = result.inputs();
  Sizes all;
  Tensors tensors;
  std::vector<TensorSpec> specs;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    if (&call.Declaration(i) != &call.Declaration(0)) {
      if (inputs[i].constant() == nullptr) return std::vector<Sizes>();
      tensors.push_back(*inputs[i].constant());
    } else {
      std::vector<int64_t> numbers(operands[i].size());
      std::iota(numbers.begin(), numbers.end(), std::ssize(all));
      all.insert(all.end(), operands[i].begin(), operands[i].end());
      ASSIGN_OR_RETURN(tensors.emplace_back(),
                       Tensor::Copy<int64_t>(inputs[i].type()->ToStatic()->shape, numbers));
    }
    specs.push_back(tensors.back().spec());
  }
  ASSIGN_OR_RETURN(const Step step, call.Plan(specs));
  ASSIGN_OR_RETURN(const Tensors moved,
                   step.Run(result.builder().environment(), std::span(tensors)));
  std::vector<Sizes> results;
  for (const Tensor& tensor : moved) {
    Sizes& elements = results.emplace_back();
    for (const int64_t number : tensor.values<int64_t>()) elements.push_back(all[number]);
  }
  return results;
}

absl::StatusOr<Plan> PlanSizes(const CallSpec& call) {
  const auto run = [values = call.attrs().Ints("values")](RunContext& context) {
    Tensor& y = context.output();
    ConvertElements(DType::kInt64, values.data(), y.dtype(), y.mutable_data(), y.num_elements());
    return absl::OkStatus();
  };
  return Plan{.outputs = {{call.attrs().Type("dtype"), call.attrs().Ints("shape")}}, .run = run};
}

}  // namespace

std::optional<Sizes> SizesOf(const Tensor& tensor) {
  if (!HoldsSizes(tensor.dtype()) || tensor.num_elements() > kMaxSizes) return std::nullopt;
  const std::vector<int64_t> numbers = ElementsAs<int64_t>(tensor);
  return Sizes(numbers.begin(), numbers.end());
}

std::optional<Sizes> ElementsOrUnknown(Value value) {
  if (std::optional<Sizes> elements = value.elements()) return elements;
  const std::optional<TensorSpec> spec = value.type() ? value.type()->ToStatic() : std::nullopt;
  if (!spec || spec->num_elements() > kMaxSizes) return std::nullopt;
  return Sizes(spec->num_elements(), Size::Unknown());
}

absl::StatusOr<std::vector<Sizes>> ElementsOf(const Values& results) {
  static const auto* const movers = new absl::flat_hash_set<std::string_view>{
      "BroadcastTo", "Concat", "ExpandDims", "GatherV2",     "Identity", "Pack",      "Reshape",
      "Reverse",     "Slice",  "SplitV",     "StridedSlice", "Tile",     "Transpose", "Unpack"};
  std::vector<Sizes> none;
  for (const Value& result : results) {
    if (!result.type() || !HoldsSizes(result.dtype()) || !ElementsOrUnknown(result)) return none;
  }
  if (results.empty() || !results[0].producer()->feeds.empty()) return none;
  const Value result = results[0];
  const Values inputs = result.inputs();
  const std::string_view kernel = result.producer()->kind();
  if (kernel == "Shape") return std::vector<Sizes>{inputs[0].dims()};

  std::vector<Sizes> operands;
  for (const Value& input : inputs) {
    std::optional<Sizes> elements = ElementsOrUnknown(input);
    if (!elements || !HoldsSizes(input.dtype())) return none;
    operands.push_back(*std::move(elements));
  }
  if (std::ranges::none_of(inputs, [](Value input) { return input.elements().has_value(); })) {
    return none;
  }
  if (movers->contains(kernel)) return Move(result, operands);
  if (kernel == "Prod" && result.type()->num_elements() == 1) {
    return std::vector<Sizes>{{Product(operands[0])}};
  }
  const auto formula = Formulas().find(kernel);
  return formula == Formulas().end() ? none : Compute(formula->second, result, operands);
}

const Kernel& SizesKernel() {
  static const auto* const kernel =
      new Kernel{.name = "Sizes",
                 .doc = "",
                 .attrs = {{"values", AttrType::kInts},
                           {"shape", AttrType::kInts},
                           {"dtype", AttrType::kDType}},
                 .example = "",
                 .plan = PlanSizes,
                 .shapes =
                     [](const SymbolicCall& call) {
                       return Inferred::One({call.attrs().Type("dtype"), call.Ints("shape")});
                     },
                 .size_attrs = {"values", "shape"}};
  return *kernel;
}

}  // namespace tensord
