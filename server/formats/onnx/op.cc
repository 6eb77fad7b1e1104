#include "server/formats/onnx/op.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "kernels/core/status.h"
#include "server/formats/onnx/data_types.h"

namespace tensord::onnx {
namespace {

constexpr int64_t kMaxCount = std::numeric_limits<int32_t>::max();

constexpr int64_t kMaxWidenedConstant = 1 << 16;
constexpr std::string_view kNarrowing = "(rounding to 16 bits)";

bool IsNarrow(DType dtype) { return dtype == DType::kFloat16 || dtype == DType::kBFloat16; }

template <class T>
std::vector<T> ElementsAs(const Tensor* tensor) {
  return tensor != nullptr ? tensord::ElementsAs<T>(*tensor) : std::vector<T>();
}

Dims ToDims(const std::vector<int64_t>& numbers) { return {numbers.begin(), numbers.end()}; }

}  // namespace

Value Op::FailWith(const absl::Status& status) const {
  return builder_.Fail(InNode(status, builder_.name(), node_.op_type));
}

Value Op::Optional(size_t position) const {
  return position < node_.inputs ? operands_[position] : Value();
}

Value Op::operator[](size_t position) const {
  const Value input = Optional(position);
  return input ? input : Fail("input %d is required", position);
}

Value Op::Ranked(size_t position, int min_rank, int max_rank) const {
  const Value input = (*this)[position];
  Require(input.rank() >= min_rank && input.rank() <= max_rank,
          "input %d must have rank %d to %d, but has %d", position, min_rank, max_rank,
          input.rank());
  return input;
}

Values Op::Inputs(size_t first) const {
  Values inputs;
  for (size_t i = first; i < node_.inputs; ++i) inputs.push_back((*this)[i]);
  return inputs;
}

Values Op::Captures() const {
  return {operands_.begin() + static_cast<ptrdiff_t>(node_.inputs), operands_.end()};
}

Value Op::InputOrAttribute(size_t position, std::string_view name) const {
  return Has(name) ? Constant(name) : Optional(position);
}

void Op::Widen() {
  for (Value& operand : operands_) {
    if (!operand || !kFloats.contains(operand.dtype())) continue;
    first_float_ = first_float_.value_or(operand.dtype());
    if (!IsNarrow(operand.dtype()) ||
        (operand.constant() != nullptr && Product(operand.dims()).constant() > kMaxWidenedConstant))
      continue;
    const bool was_narrowed = operand.IsMadeBy("Cast") && operand.producer()->name == kNarrowing;
    operand = Cast(was_narrowed ? operand.input("x") : operand, DType::kFloat32);
  }
}

Value Op::Narrow(Value result) const {
  if (!result || !first_float_ || !IsNarrow(*first_float_) ||
      (result.type() && result.dtype() != DType::kFloat32))
    return result;
  const std::string name = builder_.name();
  builder_.set_name(std::string(kNarrowing));
  result = result.type() ? Cast(result, *first_float_)
                         : Fail("a result of unknown type cannot be rounded to 16 bits");
  builder_.set_name(name);
  return result;
}

const Attribute* Op::Find(std::string_view name) const {
  const auto found = node_.attributes.find(name);
  return found == node_.attributes.end() ? nullptr : *read_.insert(&found->second).first;
}

const Tensor* Op::FindTensor(std::string_view name, DTypeSet dtypes) const {
  const Attribute* attribute = Find(name);
  const auto* tensor = std::get_if<Tensor>(attribute);
  if (tensor != nullptr && dtypes.contains(tensor->dtype())) return tensor;
  if (attribute != nullptr) Fail("attribute %s has the wrong type", name);
  return nullptr;
}

template <class T>
T Op::One(std::string_view name, const std::vector<T>& items, std::optional<T> fallback) const {
  if (items.size() == 1) return items[0];
  Require(items.empty() && fallback, "%s must have one value, but has %d", name, items.size());
  return fallback.value_or(1);
}

int64_t Op::Int(std::string_view name, std::optional<int64_t> fallback) const {
  return One(name, ElementsAs<int64_t>(FindTensor(name, kIntegers)), fallback);
}

int64_t Op::Count(std::string_view name, std::optional<int64_t> fallback) const {
  const int64_t count = Int(name, fallback);
  return Require(count >= 1 && count <= kMaxCount, "%s must be 1 to %d, but is %d", name, kMaxCount,
                 count)
             ? count
             : 1;
}

double Op::Float(std::string_view name, std::optional<double> fallback) const {
  return One(name, Floats(name), fallback);
}

DType Op::Type(std::string_view name, std::optional<DType> fallback) const {
  if (fallback && Int(name, 0) == 0) return *fallback;
  const absl::StatusOr<DType> dtype = DTypeOf(Int(name));
  if (!dtype.ok()) FailWith(dtype.status());
  return dtype.value_or(DType::kFloat32);
}

std::string Op::String(std::string_view name, std::string_view fallback) const {
  const std::vector<std::string> strings = Strings(name);
  return strings.empty() ? std::string(fallback) : strings[0];
}

std::string_view Op::Choice(std::string_view name,
                            std::initializer_list<std::string_view> choices) const {
  const std::string given = String(name, *choices.begin());
  if (const auto* found = std::ranges::find(choices, given); found != choices.end()) return *found;
  Fail("%s must be one of %s, but is %s", name,
       absl::StrJoin(std::vector<std::string>(choices.begin(), choices.end()), ", "), Quote(given));
  return *choices.begin();
}

Dims Op::Ints(std::string_view name) const {
  return ToDims(ElementsAs<int64_t>(FindTensor(name, kIntegers)));
}

Dims Op::Ints(std::string_view name, int count, int64_t least) const {
  const Dims given = Ints(name);
  const auto is_allowed = [least](int64_t number) {
    return number >= least && number <= kMaxCount;
  };
  const bool is_good = !given.empty() &&
                       Require(std::ssize(given) == count && std::ranges::all_of(given, is_allowed),
                               "%s must be %d numbers from %d to %d, but is %s", name, count, least,
                               kMaxCount, FormatInts(given));
  return is_good ? given : Dims(std::max(count, 0), least);
}

std::vector<double> Op::Floats(std::string_view name) const {
  return ElementsAs<double>(FindTensor(name, kReals));
}

std::vector<std::string> Op::Strings(std::string_view name) const {
  const Tensor* tensor = FindTensor(name, kStrings);
  if (tensor == nullptr) return {};
  return {tensor->values<StringElement>().begin(), tensor->values<StringElement>().end()};
}

Value Op::Constant(std::string_view name) const {
  const Tensor* tensor = FindTensor(name, kAnyDType);
  if (tensor != nullptr) return builder_.Constant(*tensor);
  return Has(name) ? builder_.Fail(builder_.status()) : Value();
}

const Subgraph& Op::Graph(std::string_view name) const {
  static const auto* const none = new Subgraph{[](Builder&, const Values&) { return Values(); }};
  if (const auto* graph = std::get_if<Subgraph>(Find(name))) return *graph;
  Fail("attribute %s must be a graph", name);
  return *none;
}

std::optional<std::string_view> Op::Unread() const {
  for (const auto& [name, attribute] : node_.attributes) {
    if (!read_.contains(&attribute)) return name;
  }
  return std::nullopt;
}

const Tensor* Op::Known(Value input) {
  if (!input || input.constant() != nullptr) return input ? input.constant() : nullptr;
  const auto found = std::ranges::find(operands_, input);
  if (found != operands_.end()) missed_.insert(found - operands_.begin());
  FailWith(NotKnownYet("an input's value"));
  return nullptr;
}

Dims Op::KnownInts(Value input) {
  if (input &&
      !Require(kReals.contains(input.dtype()), "a list of sizes or axes must hold numbers"))
    return {};
  return ToDims(ElementsAs<int64_t>(Known(input)));
}

int64_t Op::KnownInt(Value input, std::optional<int64_t> fallback) {
  const Dims numbers = KnownInts(input);
  return One<int64_t>("a size or an axis", {numbers.begin(), numbers.end()}, fallback);
}

std::vector<double> Op::KnownNumbers(Value input) {
  if (input && !Require(kReals.contains(input.dtype()), "an input must hold numbers, but is %s",
                        DTypeName(input.dtype())))
    return {};
  return ElementsAs<double>(Known(input));
}

Sizes Op::Formulas(Value input) {
  const std::optional<Sizes> elements = input ? input.elements() : std::nullopt;
  if (elements && std::ranges::all_of(*elements, &Size::known)) return *elements;
  const Dims numbers = KnownInts(input);
  return {numbers.begin(), numbers.end()};
}

int64_t Op::Fixed(const Size& size) const {
  if (!size.constant()) FailWith(NotKnownYet("a size"));
  const int64_t number = size.constant().value_or(1);
  const bool fits = number >= 0 && number <= kMaxElements;
  Require(fits, "a size must be from 0 to %d, got %d", kMaxElements, number);
  return fits ? number : 1;
}

}  // namespace tensord::onnx
