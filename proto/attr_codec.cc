#include "proto/attr_codec.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>

#include "kernels/core/number_text.h"
#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

using google::protobuf::Value;

constexpr int64_t kLargestExactInteger = int64_t{1} << 53;

struct ValueEncoder {
  void operator()(std::monostate) const { proto.set_null_value(google::protobuf::NULL_VALUE); }
  void operator()(bool flag) const { proto.set_bool_value(flag); }
  void operator()(const std::string& text) const { proto.set_string_value(text); }

  void operator()(int64_t number) const {
    if (number < -kLargestExactInteger || number > kLargestExactInteger) {
      proto.set_string_value(std::to_string(number));
    } else {
      proto.set_number_value(static_cast<double>(number));
    }
  }

  void operator()(double number) const {
    if (!std::isfinite(number)) {
      proto.set_string_value(FormatNumber(number));
    } else {
      proto.set_number_value(number);
    }
  }

  void operator()(const AttrValue::List& list) const {
    google::protobuf::ListValue& values = *proto.mutable_list_value();
    for (const AttrValue& item : list) EncodeAttrValue(item, *values.add_values());
  }

  Value& proto;
};

}  // namespace

absl::StatusOr<AttrValue> DecodeAttrValue(const Value& proto) {
  switch (proto.kind_case()) {
    case Value::kBoolValue:
      return AttrValue(proto.bool_value());
    case Value::kNumberValue:
      return AttrValue(proto.number_value());
    case Value::kStringValue:
      return AttrValue(proto.string_value());
    case Value::kListValue: {
      AttrValue::List list;
      list.reserve(proto.list_value().values_size());
      for (const Value& item : proto.list_value().values()) {
        ASSIGN_OR_RETURN(list.emplace_back(), DecodeAttrValue(item));
      }
      return AttrValue(std::move(list));
    }
    case Value::kStructValue:
      return InvalidArgument("must be a number, a bool, a string or a list, got an object");
    case Value::kNullValue:
    case Value::KIND_NOT_SET:
      break;
  }
  return AttrValue();
}

absl::StatusOr<AttrMap> DecodeAttrs(const google::protobuf::Struct& proto) {
  AttrMap attrs;
  attrs.reserve(proto.fields().size());
  for (const auto& [name, given] : proto.fields()) {
    absl::StatusOr<AttrValue> value = DecodeAttrValue(given);
    if (!value.ok()) return WithContext(value.status(), "attribute " + Quote(name));
    attrs.emplace_back(name, *std::move(value));
  }
  std::ranges::sort(attrs, {}, &AttrMap::value_type::first);
  return attrs;
}

void EncodeAttrValue(const AttrValue& value, Value& proto) {
  proto.Clear();
  std::visit(ValueEncoder{proto}, value.value);
}

void EncodeAttrs(const AttrMap& attrs, google::protobuf::Struct& proto) {
  for (const auto& [name, value] : attrs) EncodeAttrValue(value, (*proto.mutable_fields())[name]);
}

}  // namespace tensord
