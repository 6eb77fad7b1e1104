#include "server/http/json_reader.h"

#include <rapidjson/document.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "kernels/core/element_text.h"
#include "kernels/core/number_text.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"
#include "server/formats/json_text.h"
#include "server/formats/triton/data_types.h"
#include "server/inference/infer.pb.h"

namespace tensord::http {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using rapidjson::SizeType;
using rapidjson::Value;

constexpr unsigned kFlags = rapidjson::kParseNumbersAsStringsFlag | rapidjson::kParseNanAndInfFlag |
                            rapidjson::kParseValidateEncodingFlag;

constexpr int kMaxDepth = 32;

// Of all but the tensors' elements, in the document and then in the message.
constexpr int64_t kBytesPerValue = 256;
constexpr int64_t kMaxOutlineBytes = 16 << 20;

// What both readings share. A handler that returns false leaves the reason here.
template <class Derived>
class Handler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Derived> {
 public:
  Handler(std::string_view text, const Environment& environment)
      : text_(text), stream_(text.data(), text.size()), environment_(environment) {}

  template <unsigned kMoreFlags>
  absl::Status Parse() {
    const rapidjson::ParseResult result =
        rapidjson::Reader().Parse < kFlags | kMoreFlags > (stream_, static_cast<Derived&>(*this));
    if (!status_.ok() || result) return status_;
    return InvalidArgument("the body is not JSON at byte %d, %s: %s", result.Offset(),
                           Quote(text_.substr(result.Offset(), 20)),
                           rapidjson::GetParseError_En(result.Code()));
  }

 protected:
  bool Check(absl::Status status) {
    status_ = std::move(status);
    return status_.ok();
  }

  bool Tick() { return ++ticks_ % 1024 != 0 || Check(environment_.Checkpoint()); }
  std::string_view rest() const { return text_.substr(stream_.Tell()); }

 private:
  const std::string_view text_;
  rapidjson::MemoryStream stream_;
  const Environment& environment_;
  absl::Status status_;
  int64_t ticks_ = 0;
};

// Builds a document in which each input's `data` is its index in `found`.
class Outliner : public Handler<Outliner> {
 public:
  Outliner(std::string_view text, const Environment& environment, rapidjson::Document& document)
      : Handler(text, environment), document_(document) {}

  bool Null() { return in_data_ ? Refuse("null") : Grow(0) && document_.Null(); }
  bool Bool(bool flag) { return in_data_ ? Element(0) : Grow(0) && document_.Bool(flag); }

  bool String(const char* text, SizeType size, bool /*copy*/) {
    return in_data_ ? Element(size) : Grow(size) && document_.String(text, size, true);
  }

  bool RawNumber(const char* text, SizeType size, bool /*copy*/) {
    if (in_data_) return Element(0);
    if (!Grow(0)) return false;
    if (const auto integer = ParseInteger({text, size})) return document_.Int64(*integer);
    if (uint64_t large = 0; absl::SimpleAtoi({text, size}, &large)) return document_.Uint64(large);
    const std::optional<double> number = ParseDouble({text, size});
    return number ? document_.Double(*number)
                  : Check(InvalidArgument("%s is too large a number", Quote({text, size})));
  }

  bool Key(const char* text, SizeType size, bool /*copy*/) {
    const std::string_view key(text, size);
    if (depth_ == 1) in_inputs_ = key == "inputs";
    in_data_ = in_inputs_ && depth_ == kDepthOfInput && key == "data";
    if (in_data_)
      found.push_back({rest().substr(std::min(rest().find(':'), rest().size() - 1) + 1)});
    return Grow(size) && document_.Key(text, size, true);
  }

  bool StartObject() {
    return in_data_ ? Refuse("an object") : Descend() && Grow(0) && document_.StartObject();
  }
  bool StartArray() { return Descend() && (in_data_ || (Grow(0) && document_.StartArray())); }

  bool EndObject(SizeType count) {
    --depth_;
    return document_.EndObject(count);
  }

  bool EndArray(SizeType count) {
    --depth_;
    return in_data_ ? EndOfValue() : document_.EndArray(count);
  }

  std::vector<JsonData> found;
  int64_t bytes = 0;

 private:
  static constexpr int kDepthOfInput = 3;

  bool Refuse(const char* what) {
    return Check(
        InvalidArgument("an input's data must be numbers, bools or strings, got %s", what));
  }
  bool Descend() {
    return ++depth_ <= kMaxDepth ||
           Check(InvalidArgument("JSON may nest %d deep at most", kMaxDepth));
  }

  bool Grow(int64_t characters) {
    bytes += kBytesPerValue + 2 * characters;
    return bytes <= kMaxOutlineBytes ||
           Check(InvalidArgument(
               "the JSON has too much besides the data of its inputs: at most %d values",
               kMaxOutlineBytes / kBytesPerValue));
  }

  bool Element(int64_t characters) {
    ++found.back().count;
    found.back().characters += characters;
    return EndOfValue();
  }

  bool EndOfValue() {
    in_data_ = depth_ > kDepthOfInput;
    return in_data_ ? Tick() : document_.Uint64(found.size() - 1);
  }

  rapidjson::Document& document_;
  int depth_ = 0;
  bool in_inputs_ = false;
  bool in_data_ = false;
};

class ElementReader : public Handler<ElementReader> {
 public:
  ElementReader(const JsonData& data, const Environment& environment, Tensor& tensor,
                char* characters)
      : Handler(data.text, environment), tensor_(tensor), characters_(characters) {}

  bool Bool(bool flag) { return Number(flag ? "true" : "false"); }
  bool RawNumber(const char* text, SizeType size, bool /*copy*/) { return Number({text, size}); }

  // JSON itself has no other way to say "NaN", or to keep a large integer from JavaScript.
  bool String(const char* text, SizeType size, bool /*copy*/) {
    if (tensor_.dtype() != DType::kString) return Number({text, size});
    tensor_.mutable_data<StringElement>()[next_++] = {characters_, size};
    characters_ = std::copy_n(text, size, characters_);
    return Tick();
  }

 private:
  bool Number(std::string_view word) {
    const DType dtype = tensor_.dtype();
    if (dtype == DType::kString ||
        !ParseNumericElement(word, dtype, tensor_.mutable_data() + next_ * ElementBytes(dtype))) {
      return Check(InvalidArgument("element %d of data must be a value of %s, got %s", next_,
                                   triton::DatatypeName(dtype), Quote(word)));
    }
    ++next_;
    return Tick();
  }

  Tensor& tensor_;
  char* characters_;
  int64_t next_ = 0;
};

const Value* MemberOf(const Value& object, const char* name) {
  if (!object.IsObject()) return nullptr;
  const auto found = object.FindMember(name);
  return found == object.MemberEnd() || found->value.IsNull() ? nullptr : &found->value;
}

absl::StatusOr<AttrValue> AttrOf(const Value& value) {
  if (value.IsObject()) return InvalidArgument("it must not be an object");
  if (value.IsBool()) return AttrValue(value.GetBool());
  if (value.IsInt64()) return AttrValue(value.GetInt64());
  if (value.IsNumber()) return AttrValue(value.GetDouble());
  if (value.IsString()) return AttrValue(TextOf(value));
  if (!value.IsArray()) return AttrValue();
  AttrValue::List list;
  for (const Value& item : value.GetArray()) {
    ASSIGN_OR_RETURN(list.emplace_back(), AttrOf(item));
  }
  return AttrValue(std::move(list));
}

absl::Status Expected(const char* kind, const Value& value) {
  const absl::StatusOr<AttrValue> got = AttrOf(value);
  return InvalidArgument("it must be %s, got %s", kind,
                         got.ok() ? got->ToString() : "one with an object");
}

// A list or an object is no parameter that we know, and stays unset.
void FillParameter(const Value& value, inference::InferParameter& parameter) {
  if (value.IsBool()) {
    parameter.set_bool_param(value.GetBool());
  } else if (value.IsInt64()) {
    parameter.set_int64_param(value.GetInt64());
  } else if (value.IsNumber()) {
    parameter.set_double_param(value.GetDouble());
  } else if (value.IsString()) {
    parameter.set_string_param(TextOf(value));
  }
}

absl::Status Fill(const Value& object, Message& message);

absl::Status FillList(const Value& list, const FieldDescriptor& field, Message& message) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  if (!list.IsArray()) return Expected("a list", list);
  for (const Value& item : list.GetArray()) {
    if (field.message_type() != nullptr) {
      Message& element = *fields.AddMessage(&message, &field);
      const Value* const name = MemberOf(item, "name");
      RETURN_IF_ERROR(WithContext(Fill(item, element), name != nullptr && name->IsString()
                                                           ? Quote(TextOf(*name))
                                                           : "an item"));
    } else if (field.cpp_type() == FieldDescriptor::CPPTYPE_INT64) {
      if (!item.IsInt64()) return Expected("a list of integers", list);
      fields.AddInt64(&message, &field, item.GetInt64());
    }
  }
  return absl::OkStatus();
}

// For the kinds of field that requests have. Their only maps are of parameters.
absl::Status FillField(const Value& value, const FieldDescriptor& field, Message& message) {
  const google::protobuf::Reflection& fields = *message.GetReflection();
  if (field.is_map()) {
    if (!value.IsObject()) return Expected("an object", value);
    for (const auto& member : value.GetObject()) {
      Message& entry = *fields.AddMessage(&message, &field);
      entry.GetReflection()->SetString(&entry, field.message_type()->map_key(),
                                       TextOf(member.name));
      Message& parameter =
          *entry.GetReflection()->MutableMessage(&entry, field.message_type()->map_value());
      inference::InferParameter given;
      FillParameter(member.value, given);
      parameter.CopyFrom(given);
    }
  } else if (field.is_repeated()) {
    return FillList(value, field, message);
  } else if (field.cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    if (!value.IsString()) return Expected("a string", value);
    fields.SetString(&message, &field, TextOf(value));
  } else if (field.cpp_type() == FieldDescriptor::CPPTYPE_UINT64) {
    if (!value.IsUint64()) return Expected("an integer of 0 or more", value);
    fields.SetUInt64(&message, &field, value.GetUint64());
  } else if (field.cpp_type() == FieldDescriptor::CPPTYPE_BOOL) {
    if (!value.IsBool()) return Expected("true or false", value);
    fields.SetBool(&message, &field, value.GetBool());
  }
  return absl::OkStatus();
}

absl::Status Fill(const Value& object, Message& message) {
  if (!object.IsObject()) return Expected("an object", object);
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor& field = *message.GetDescriptor()->field(i);
    const std::string name(field.name());
    if (const Value* const value = MemberOf(object, name.c_str())) {
      RETURN_IF_ERROR(WithContext(FillField(*value, field, message), name));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<AttrMap> AttrsOf(const Value& object) {
  if (!object.IsObject()) return Expected("an object", object);
  AttrMap attrs;
  for (const auto& member : object.GetObject()) {
    absl::StatusOr<AttrValue> value = AttrOf(member.value);
    RETURN_IF_ERROR(WithContext(value.status(), Quote(TextOf(member.name))));
    attrs.emplace_back(TextOf(member.name), *std::move(value));
  }
  return attrs;
}

}  // namespace

absl::StatusOr<JsonExtras> ReadJson(std::string_view text, Message& message,
                                    const Environment& environment) {
  ASSIGN_OR_RETURN(text, SkipByteOrderMark(text));
  // The parser copies each string, and one may be nearly all of the text.
  ASSIGN_OR_RETURN(const MemoryCharge copies,
                   MemoryCharge::Make(environment.account, std::ssize(text)));
  rapidjson::Document document;
  Outliner outliner(text, environment, document);
  absl::Status status;
  auto parse = [&](rapidjson::Document& /*document*/) {
    status = outliner.Parse<0>();
    return status.ok();
  };
  document.Populate(parse);
  RETURN_IF_ERROR(status);

  JsonExtras extras;
  ASSIGN_OR_RETURN(extras.charge, MemoryCharge::Make(environment.account, outliner.bytes));
  RETURN_IF_ERROR(WithContext(Fill(document, message), "the body"));
  if (const Value* const inputs = MemberOf(document, "inputs");
      inputs != nullptr && inputs->IsArray()) {
    for (const Value& input : inputs->GetArray()) {
      const Value* const data = MemberOf(input, "data");
      extras.data.push_back(data != nullptr ? std::optional(outliner.found[data->GetUint64()])
                                            : std::nullopt);
    }
  }
  if (const Value* const attrs = MemberOf(document, "attrs")) {
    absl::StatusOr<AttrMap> given = AttrsOf(*attrs);
    RETURN_IF_ERROR(WithContext(given.status(), "attrs"));
    extras.attrs = *std::move(given);
  }
  return extras;
}

absl::StatusOr<Tensor> DecodeJsonData(const JsonData& data, const TensorSpec& spec,
                                      const Environment& environment) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(spec, environment.account));
  char* characters = nullptr;
  if (spec.dtype == DType::kString) {
    ASSIGN_OR_RETURN(const BufferPtr buffer,
                     Buffer::Allocate(data.characters, environment.account));
    tensor.buffer()->set_characters(buffer);
    characters = buffer->as<char>();
  }
  RETURN_IF_ERROR(ElementReader(data, environment, tensor, characters)
                      .Parse<rapidjson::kParseStopWhenDoneFlag>());
  return tensor;
}

}  // namespace tensord::http
