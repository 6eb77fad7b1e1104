#include "kernels/core/attrs.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "kernels/core/convert.h"
#include "kernels/core/element_text.h"
#include "kernels/core/number_text.h"
#include "kernels/core/spelling.h"
#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

void AppendValue(const AttrValue& value, std::string& text) {
  constexpr size_t kMaxLength = 120;
  if (const auto* flag = value.get_if<bool>()) {
    text += *flag ? "true" : "false";
  } else if (const auto* integer = value.get_if<int64_t>()) {
    absl::StrAppend(&text, *integer);
  } else if (const auto* number = value.get_if<double>()) {
    text += FormatNumber(*number);
  } else if (const auto* string = value.get_if<std::string>()) {
    text += Quote(*string);
  } else if (const auto* list = value.get_if<AttrValue::List>()) {
    text += '[';
    for (const AttrValue& item : *list) {
      if (&item != list->data()) text += ',';
      if (text.size() > kMaxLength) {
        text += "...";
        break;
      }
      AppendValue(item, text);
    }
    text += ']';
  } else {
    text += "null";
  }
}

std::optional<double> AsFloat(const AttrValue& value) {
  if (const auto* number = value.get_if<double>()) return *number;
  if (const auto* integer = value.get_if<int64_t>()) return static_cast<double>(*integer);
  if (const auto* text = value.get_if<std::string>()) return ParseDouble(*text);
  return std::nullopt;
}

std::optional<int64_t> AsInt(const AttrValue& value) {
  if (const auto* integer = value.get_if<int64_t>()) return *integer;
  if (const auto* text = value.get_if<std::string>()) {
    if (const std::optional<int64_t> integer = ParseInteger(*text)) return integer;
  }
  const std::optional<double> number = AsFloat(value);
  return number ? ExactInteger(*number) : std::nullopt;
}

// A list's items, or else the value itself.
template <class Value>
std::span<Value> Items(Value& value) {
  if (auto* list = std::get_if<AttrValue::List>(&value.value)) return *list;
  return {&value, 1};
}

// Checks a value against its declaration, and gives each number its declared representation.
class Checker {
 public:
  Checker(const Attr& attr, AttrValue& value) : attr_(attr), whole_(value) {}

  absl::Status Check() const {
    switch (attr_.type) {
      case AttrType::kBool:
        return whole_.get_if<bool>() != nullptr ? absl::OkStatus() : WrongType();
      case AttrType::kInt:
        return Int(whole_);
      case AttrType::kFloat:
        return Float(whole_);
      case AttrType::kString:
        return String(whole_);
      case AttrType::kDType:
        return Type();
      case AttrType::kInts:
        return Each(whole_, &Checker::Int);
      case AttrType::kFloats:
        return Each(whole_, &Checker::Float);
      case AttrType::kStrings:
        return Each(whole_, &Checker::String);
      case AttrType::kIntPairs:
        return Each(whole_, &Checker::Pair);
      case AttrType::kScalar:
        return whole_.get_if<AttrValue::List>() == nullptr ? absl::OkStatus() : WrongType();
      case AttrType::kPadding:
        break;
    }
    if (whole_.get_if<AttrValue::List>() != nullptr) return Each(whole_, &Checker::Pair);
    return AsInt(whole_) ? Int(whole_) : String(whole_);
  }

 private:
  absl::Status MustBe(std::string_view rule, const AttrValue& value) const {
    return InvalidArgument("attribute %s must be %s, but is %s", attr_.name, rule,
                           value.ToString());
  }

  absl::Status WrongType() const {
    const std::string_view name = AttrTypeName(attr_.type);
    return MustBe(absl::StrFormat("%s %s", name.starts_with('i') ? "an" : "a", name), whole_);
  }

  absl::Status Each(AttrValue& value, absl::Status (Checker::*check)(AttrValue&) const) const {
    for (AttrValue& item : Items(value)) RETURN_IF_ERROR((this->*check)(item));
    return absl::OkStatus();
  }

  absl::Status Int(AttrValue& value) const {
    const std::optional<int64_t> integer = AsInt(value);
    if (!integer) return WrongType();
    if (*integer < attr_.min) return MustBe(absl::StrCat("at least ", attr_.min), whole_);
    if (*integer > attr_.max) return MustBe(absl::StrCat("at most ", attr_.max), whole_);
    value.value = *integer;
    return absl::OkStatus();
  }

  absl::Status Float(AttrValue& value) const {
    const std::optional<double> number = AsFloat(value);
    if (!number) return WrongType();
    const std::optional<int64_t> integer = AsInt(value);
    const bool is_negative_zero = *number == 0 && std::signbit(*number);
    value = integer && !is_negative_zero ? AttrValue(*integer) : AttrValue(*number);
    return absl::OkStatus();
  }

  absl::Status String(AttrValue& value) const {
    const auto* text = value.get_if<std::string>();
    if (text == nullptr) return WrongType();
    if (attr_.choices.empty() || std::ranges::count(attr_.choices, *text) > 0) {
      return absl::OkStatus();
    }
    return MustBe(JoinAlternatives(attr_.choices), value);
  }

  absl::Status Pair(AttrValue& value) const {
    return Items(value).size() == 2 && &value != &whole_ ? Each(value, &Checker::Int) : WrongType();
  }

  absl::Status Type() const {
    RETURN_IF_ERROR(String(whole_));
    const absl::Status status = ParseDType(*whole_.get_if<std::string>()).status();
    return status.ok() ? status : WithContext(status, absl::StrFormat("attribute %s", attr_.name));
  }

  const Attr& attr_;
  AttrValue& whole_;
};

size_t PositionOf(std::span<const Attr> declared, std::string_view name) {
  return std::ranges::find(declared, name, &Attr::name) - declared.begin();
}

absl::Status UnknownAttribute(std::span<const Attr> declared, std::string_view name) {
  std::vector<std::string_view> names(declared.size());
  std::ranges::transform(declared, names.begin(), &Attr::name);
  return absl::InvalidArgumentError(UnknownName("attribute", name, names));
}

// Elements that do not fit the type stay a list, for the check to refuse.
AttrValue Arrange(AttrType type, AttrValue::List elements) {
  const bool is_list = type == AttrType::kInts || type == AttrType::kFloats;
  if (!is_list && elements.size() == 1) return std::move(elements[0]);
  if ((type != AttrType::kIntPairs && type != AttrType::kPadding) || elements.size() % 2 != 0) {
    return elements;
  }
  AttrValue::List pairs;
  for (size_t i = 0; i < elements.size(); i += 2) {
    pairs.emplace_back(AttrValue::List{std::move(elements[i]), std::move(elements[i + 1])});
  }
  return pairs;
}

template <class T, class Container>
Container Collect(const AttrValue& value) {
  Container items;
  items.reserve(Items(value).size());
  for (const AttrValue& item : Items(value)) items.push_back(std::get<T>(item.value));
  return items;
}

}  // namespace

std::string AttrValue::ToString() const {
  std::string text;
  AppendValue(*this, text);
  return text;
}

std::string_view AttrTypeName(AttrType type) {
  constexpr std::array kNames = {"bool",
                                 "integer",
                                 "number",
                                 "string",
                                 "dtype",
                                 "list of integers",
                                 "list of numbers",
                                 "list of strings",
                                 "list of integer pairs",
                                 "number, bool or string",
                                 "padding mode, integer or list of integer pairs"};
  return kNames[static_cast<size_t>(type)];
}

absl::StatusOr<Attrs> Attrs::Make(std::span<const Attr> declared, AttrMap given,
                                  std::span<const std::string_view> later) {
  Attrs attrs;
  attrs.declared_ = declared;
  attrs.values_.resize(declared.size());
  for (auto& [name, value] : given) {
    const size_t position = PositionOf(declared, name);
    if (position == declared.size()) return UnknownAttribute(declared, name);
    if (!attrs.values_[position].is_null()) {
      return InvalidArgument("attribute %s is given twice", name);
    }
    attrs.values_[position] = std::move(value);
  }
  for (size_t position = 0; position < declared.size(); ++position) {
    const Attr& attr = declared[position];
    AttrValue& value = attrs.values_[position];
    if (std::ranges::count(later, attr.name) > 0) {
      if (!value.is_null()) return InvalidArgument("attribute %s is given twice", attr.name);
    } else if (value.is_null()) {
      if (!attr.default_value) {
        return InvalidArgument("missing attribute %s (%s)", Quote(attr.name),
                               AttrTypeName(attr.type));
      }
      value = *attr.default_value;
    }
    if (!value.is_null()) RETURN_IF_ERROR(Checker(attr, value).Check());
  }
  return attrs;
}

bool Attrs::Declares(std::string_view name) const {
  return std::ranges::count(declared_, name, &Attr::name) > 0;
}

absl::Status Attrs::Set(std::string_view name, AttrValue::List elements) {
  const size_t position = PositionOf(declared_, name);
  AttrValue value = Arrange(declared_[position].type, std::move(elements));
  RETURN_IF_ERROR(Checker(declared_[position], value).Check());
  values_[position] = std::move(value);
  return absl::OkStatus();
}

bool Attrs::Bool(std::string_view name) const { return std::get<bool>(Value(name).value); }
int64_t Attrs::Int(std::string_view name) const { return std::get<int64_t>(Value(name).value); }
double Attrs::Float(std::string_view name) const { return *AsFloat(Value(name)); }

const std::string& Attrs::String(std::string_view name) const {
  return std::get<std::string>(Value(name).value);
}

DType Attrs::Type(std::string_view name) const { return *ParseDType(String(name)); }
Dims Attrs::Ints(std::string_view name) const { return Collect<int64_t, Dims>(Value(name)); }

std::vector<double> Attrs::Floats(std::string_view name) const {
  std::vector<double> numbers;
  for (const AttrValue& item : Items(Value(name))) numbers.push_back(*AsFloat(item));
  return numbers;
}

std::vector<std::string> Attrs::Strings(std::string_view name) const {
  return Collect<std::string, std::vector<std::string>>(Value(name));
}

std::vector<std::pair<int64_t, int64_t>> Attrs::IntPairs(std::string_view name) const {
  std::vector<std::pair<int64_t, int64_t>> pairs;
  for (const AttrValue& item : Items(Value(name))) {
    const Dims pair = Collect<int64_t, Dims>(item);
    pairs.emplace_back(pair[0], pair[1]);
  }
  return pairs;
}

absl::Status Attrs::Scalar(std::string_view name, DType dtype, void* element) const {
  const AttrValue& value = Value(name);
  const auto* text = value.get_if<std::string>();
  const auto mismatch = [&] {
    return InvalidArgument("attribute %s must be a value of dtype %s, but is %s", name, dtype,
                           value.ToString());
  };
  // Only a string holds every digit of a uint64 that is beyond int64.
  if (dtype == DType::kUint64 && text != nullptr && ParseNumericElement(*text, dtype, element)) {
    return absl::OkStatus();
  }
  if (dtype == DType::kString) {
    if (text == nullptr) return mismatch();
    *static_cast<StringElement*>(element) = *text;
  } else if (const auto* flag = value.get_if<bool>()) {
    ConvertElements(DType::kBool, flag, dtype, element, 1);
  } else if (const std::optional<int64_t> integer = AsInt(value);
             integer.value_or(0) != 0 && value.get_if<double>() == nullptr) {
    ConvertElements(DType::kInt64, &*integer, dtype, element, 1);
  } else if (const std::optional<double> number = AsFloat(value)) {  // Keeps the sign of a zero.
    ConvertElements(DType::kFloat64, &*number, dtype, element, 1);
  } else {
    return mismatch();
  }
  return absl::OkStatus();
}

const AttrValue& Attrs::Value(std::string_view name) const {
  return values_.at(PositionOf(declared_, name));
}

}  // namespace tensord
