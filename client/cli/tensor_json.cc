#include "client/cli/tensor_json.h"

#include <algorithm>
#include <array>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "kernels/core/literal.h"
#include "kernels/core/number_text.h"
#include "kernels/core/scanner.h"
#include "kernels/core/spelling.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"

namespace tensord::cli {
namespace {

constexpr std::array<std::string_view, 5> kKeys = {"name", "dtype", "shape", "encoding", "values"};

struct TensorObject {
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  bool base64 = false;
  std::optional<std::string_view> values;
};

absl::StatusOr<std::string> TakeString(Scanner& scanner, std::string_view what) {
  if (!scanner.At('"')) return scanner.Expected(what);
  return scanner.TakeString();
}

absl::StatusOr<Shape> TakeShape(Scanner& scanner) {
  if (!scanner.Take('[')) return scanner.Expected("an array of sizes");
  Dims dims;
  while (!scanner.Take(']')) {
    if (!dims.empty() && !scanner.Take(',')) return scanner.Expected(R"("," or "]")");
    const Scanner start = scanner;
    dims.push_back(ParseInteger(scanner.TakeWord()).value_or(-1));
    if (dims.back() < 0) return start.Expected("a size");
  }
  RETURN_IF_ERROR(CheckShape(dims));
  return Shape(dims);
}

// Finds where the value ends, and leaves its faults for ParseTensor to name.
absl::StatusOr<std::string_view> TakeValues(Scanner& scanner) {
  const std::string_view start = scanner.rest();
  for (int depth = 0; !scanner.at_end() && !scanner.At('}') && (depth > 0 || !scanner.At(','));) {
    if (scanner.At('"')) {
      RETURN_IF_ERROR(scanner.TakeString().status());
      continue;
    }
    depth += (scanner.At('[') ? 1 : 0) - (scanner.At(']') ? 1 : 0);
    scanner.Take(scanner.rest().front());
  }
  return start.substr(0, start.size() - scanner.rest().size());
}

absl::Status TakeMember(Scanner& scanner, TensorObject& object) {
  const Scanner start = scanner;
  ASSIGN_OR_RETURN(const std::string key, TakeString(scanner, "a key in double quotes"));
  if (std::ranges::find(kKeys, key) == kKeys.end()) {
    return start.Error(UnknownName("key", key, kKeys));
  }
  if (!scanner.Take(':')) return scanner.Expected(R"(":")");
  if (key == "values") {
    ASSIGN_OR_RETURN(object.values, TakeValues(scanner));
    return absl::OkStatus();
  }
  if (key == "shape") {
    ASSIGN_OR_RETURN(object.shape, TakeShape(scanner));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::string text, TakeString(scanner, "a string"));
  if (key == "dtype") {
    const absl::StatusOr<DType> dtype = ParseDType(text);
    if (!dtype.ok()) return start.Error(ToStd(dtype.status().message()));
    object.dtype = *dtype;
  } else if (key == "encoding") {
    object.base64 = text == "base64";
    if (!object.base64) return start.Error(R"(the only encoding is "base64")");
  }
  return absl::OkStatus();
}

// Requires scanner.At('{').
absl::StatusOr<TensorObject> TakeObject(Scanner& scanner) {
  TensorObject object;
  scanner.Take('{');
  do {
    RETURN_IF_ERROR(TakeMember(scanner, object));
  } while (scanner.Take(','));
  if (!scanner.Take('}')) return scanner.Expected(R"("," or "}")");
  if (scanner.At('{')) return scanner.Error("a second tensor begins; an input takes one");
  if (!scanner.at_end()) return scanner.Expected("the end of the text");
  if (!object.values) return InvalidArgument(R"(the object has no "values")");
  return object;
}

absl::StatusOr<Tensor> DecodeBase64(const Tensor& encoded) {
  if (encoded.dtype() != DType::kString) return InvalidArgument("base64 is only for strings");
  std::vector<std::string> strings(encoded.num_elements());
  for (size_t i = 0; i < strings.size(); ++i) {
    if (!absl::Base64Unescape(ToAbsl(encoded.data<StringElement>()[i]), &strings[i])) {
      return InvalidArgument("string %d is not base64", i);
    }
  }
  const std::vector<StringElement> elements(strings.begin(), strings.end());
  return Tensor::Copy<StringElement>(encoded.shape(), elements);
}

std::string JsonElement(const Tensor& tensor, int64_t index, bool base64) {
  if (base64) return '"' + absl::Base64Escape(ToAbsl(tensor.data<StringElement>()[index])) + '"';
  std::string text = FormatElement(tensor, index);
  if (text == "-0") return "-0.0";  // Many readers take -0 for the integer, which has no sign.
  const bool needs_quotes = text.ends_with('j') || text == "NaN" || text.ends_with("Infinity");
  return needs_quotes ? '"' + text + '"' : text;
}

// Writes the subarray of `axis` that starts at element `next`, and moves `next` past it.
void WriteNested(const Tensor& tensor, int axis, bool base64, int64_t& next, std::FILE* file) {
  if (axis == tensor.rank()) {
    std::fputs(JsonElement(tensor, next++, base64).c_str(), file);
    return;
  }
  for (int64_t i = 0; i < tensor.dim(axis); ++i) {
    std::fputc(i == 0 ? '[' : ',', file);
    WriteNested(tensor, axis + 1, base64, next, file);
  }
  std::fputc(']', file);
}

}  // namespace

absl::StatusOr<Tensor> ParseJsonTensor(std::string text, std::optional<DType> dtype) {
  Scanner scanner(text);
  if (!scanner.At('{')) return ParseTensor(text, dtype);
  const auto object_start = text.end() - std::ssize(scanner.rest());
  ASSIGN_OR_RETURN(const TensorObject object, TakeObject(scanner));
  if (object.dtype) dtype = object.dtype;

  // Blanking all but the values keeps the lines and columns of errors true.
  const auto values_start = text.begin() + (object.values->data() - text.data());
  std::replace_if(object_start, values_start, [](char symbol) { return symbol != '\n'; }, ' ');
  text.erase(values_start + std::ssize(*object.values), text.end());

  ASSIGN_OR_RETURN(Tensor tensor, ParseTensor(text, dtype, object.shape));
  return object.base64 ? DecodeBase64(tensor) : tensor;
}

void WriteJsonTensor(std::string_view name, const Tensor& tensor, std::FILE* file) {
  const bool base64 = tensor.dtype() == DType::kString &&
                      !std::ranges::all_of(tensor.values<StringElement>(), IsUtf8);
  absl::FPrintF(file, R"({"name":%s,"dtype":"%s","shape":%s,%s"values":)", FormatString(name),
                tensor.dtype(), tensor.shape(), base64 ? R"("encoding":"base64",)" : "");
  if (tensor.num_elements() == 0) {
    std::fputs("[]", file);
  } else {
    int64_t next = 0;
    WriteNested(tensor, 0, base64, next, file);
  }
  std::fputs("}\n", file);
}

}  // namespace tensord::cli
