#include "server/http/json_writer.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "kernels/core/element_text.h"
#include "kernels/core/number_text.h"
#include "kernels/core/scanner.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"
#include "server/http/body.h"

namespace tensord::http {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr size_t kPieceBytes = 64 << 10;
constexpr int kSingle = -1;

std::string Quoted(std::string_view text) {
  return FormatString(IsUtf8(text) ? text : EscapeUnprintable(text));
}

// `index` is kSingle, or one into a repeated field.
void AppendValue(const Message& message, const FieldDescriptor& field, int index,
                 std::string& json) {
  using R = google::protobuf::Reflection;
  const R& fields = *message.GetReflection();
  const auto get = [&](auto single, auto repeated) {
    return index == kSingle ? (fields.*single)(message, &field)
                            : (fields.*repeated)(message, &field, index);
  };
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return absl::StrAppend(&json, get(&R::GetBool, &R::GetRepeatedBool) ? "true" : "false");
    case FieldDescriptor::CPPTYPE_INT32:
      return absl::StrAppend(&json, get(&R::GetInt32, &R::GetRepeatedInt32));
    case FieldDescriptor::CPPTYPE_UINT32:
      return absl::StrAppend(&json, get(&R::GetUInt32, &R::GetRepeatedUInt32));
    case FieldDescriptor::CPPTYPE_INT64:
      return absl::StrAppend(&json, get(&R::GetInt64, &R::GetRepeatedInt64));
    case FieldDescriptor::CPPTYPE_UINT64:
      return absl::StrAppend(&json, get(&R::GetUInt64, &R::GetRepeatedUInt64));
    case FieldDescriptor::CPPTYPE_FLOAT:
      return absl::StrAppend(&json, FormatNumber(get(&R::GetFloat, &R::GetRepeatedFloat)));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return absl::StrAppend(&json, FormatNumber(get(&R::GetDouble, &R::GetRepeatedDouble)));
    case FieldDescriptor::CPPTYPE_ENUM:
      return absl::StrAppend(&json, Quoted(get(&R::GetEnum, &R::GetRepeatedEnum)->name()));
    case FieldDescriptor::CPPTYPE_STRING:
      return absl::StrAppend(&json, Quoted(get(&R::GetString, &R::GetRepeatedString)));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return AppendJson(index == kSingle ? fields.GetMessage(message, &field)
                                         : fields.GetRepeatedMessage(message, &field, index),
                        json);
  }
}

void AppendField(const Message& message, const FieldDescriptor& field, bool with_keys,
                 std::string& json) {
  if (!field.is_repeated()) return AppendValue(message, field, kSingle, json);
  const bool is_object = field.is_map() && with_keys;
  json += is_object ? '{' : '[';
  for (int i = 0; i < message.GetReflection()->FieldSize(message, &field); ++i) {
    if (i > 0) json += ',';
    if (!field.is_map()) {
      AppendValue(message, field, i, json);
      continue;
    }
    const Message& entry = message.GetReflection()->GetRepeatedMessage(message, &field, i);
    if (is_object) {
      std::string key;
      AppendValue(entry, *field.message_type()->map_key(), kSingle, key);
      absl::StrAppend(&json, key.starts_with('"') ? key : Quoted(key), ":");
    }
    AppendValue(entry, *field.message_type()->map_value(), kSingle, json);
  }
  json += is_object ? '}' : ']';
}

}  // namespace

void AppendJson(const Message& message, std::string& json) {
  json += '{';
  const char* separator = "";
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor& field = *message.GetDescriptor()->field(i);
    if (field.has_presence() && !message.GetReflection()->HasField(message, &field)) continue;
    absl::StrAppend(&json, std::exchange(separator, ","), Quoted(field.name()), ":");
    AppendField(message, field, /*with_keys=*/true, json);
  }
  json += '}';
}

void AppendFieldJson(const Message& message, const FieldDescriptor& field, std::string& json) {
  AppendField(message, field, /*with_keys=*/false, json);
}

absl::Status AppendJsonData(const Tensor& tensor, Response& response,
                            const Environment& environment) {
  const DType dtype = tensor.dtype();
  std::string& json = response.text;
  const auto settle_if_long = [&] {
    if (json.size() < kPieceBytes) return absl::OkStatus();
    RETURN_IF_ERROR(environment.Checkpoint());
    return SettleText(response, environment.account);
  };
  json += '[';
  for (int64_t i = 0; i < tensor.num_elements(); ++i) {
    if (i > 0) json += ',';
    RETURN_IF_ERROR(settle_if_long());
    if (dtype != DType::kString) {
      const std::string number =
          FormatNumericElement(dtype, tensor.data() + i * ElementBytes(dtype));
      json += dtype == DType::kComplex64 ? Quoted(number) : number;
      continue;
    }
    std::string_view rest = tensor.data<StringElement>()[i];
    if (!IsUtf8(rest))
      return InvalidArgument(
          "string %d is not UTF-8, which JSON needs; ask for it with binary_data", i);
    json += '"';
    while (!rest.empty()) {
      const std::string_view part = Truncate(rest, kPieceBytes);
      const std::string quoted = FormatString(part);
      json.append(quoted, 1, quoted.size() - 2);
      rest.remove_prefix(part.size());
      RETURN_IF_ERROR(settle_if_long());
    }
    json += '"';
  }
  json += ']';
  return absl::OkStatus();
}

}  // namespace tensord::http
