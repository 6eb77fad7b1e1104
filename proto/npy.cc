#include "proto/npy.h"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "kernels/core/number_text.h"
#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

constexpr int64_t kMaxHeaderBytes = int64_t{1} << 20;
constexpr size_t kHeaderAlignment = 64;

struct NumberType {
  std::string_view code;
  DType dtype;
};

constexpr auto kNumberTypes = std::to_array<NumberType>({
    {"b1", DType::kBool},
    {"i1", DType::kInt8},
    {"u1", DType::kUint8},
    {"i2", DType::kInt16},
    {"u2", DType::kUint16},
    {"i4", DType::kInt32},
    {"u4", DType::kUint32},
    {"u8", DType::kUint64},
    {"i8", DType::kInt64},
    {"f2", DType::kFloat16},
    {"f4", DType::kFloat32},
    {"f8", DType::kFloat64},
    {"c8", DType::kComplex64},
});

absl::Status ReadExactly(std::FILE* file, void* target, int64_t bytes, std::string_view what) {
  const size_t found = std::fread(target, 1, bytes, file);
  if (std::cmp_equal(found, bytes)) return absl::OkStatus();
  if (std::ferror(file) != 0) return InvalidArgument("%s", std::strerror(errno));
  return InvalidArgument("the file is cut short: it has %d of the %d bytes of %s", found, bytes,
                         what);
}

// The header is a Python dictionary. Returns what follows `key` and its colon.
absl::StatusOr<std::string_view> Entry(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  if (colon == std::string_view::npos) return InvalidArgument("the header has no %s", key);
  return ToStd(absl::StripLeadingAsciiWhitespace(ToAbsl(header.substr(colon + 1))));
}

absl::Status ParseType(std::string_view entry, NpyHeader& header) {
  if (entry.starts_with('[')) return InvalidArgument("structured arrays are not supported");
  const std::string_view name = entry.substr(1, entry.find_first_of("'\"", 1) - 1);
  const std::string_view code = name.substr(std::min(name.find_first_not_of("<>|="), name.size()));
  header.big_endian = name.starts_with('>');

  const auto* number = std::ranges::find(kNumberTypes, code, &NumberType::code);
  if (number != kNumberTypes.end()) {
    header.spec.dtype = number->dtype;
    header.item_bytes = ElementBytes(number->dtype);
    header.word_bytes = number->dtype == DType::kComplex64 ? 4 : header.item_bytes;
    return absl::OkStatus();
  }
  if (code.starts_with('S') || code.starts_with('U')) {
    header.spec.dtype = DType::kString;
    header.word_bytes = code.starts_with('U') ? 4 : 1;
    header.item_bytes = SaturatingMul(ParseInteger(code.substr(1)).value_or(0), header.word_bytes);
    if (header.item_bytes > 0) return absl::OkStatus();
  }
  return InvalidArgument(
      "NumPy's dtype %s is not supported; use astype() to make it bool, an integer type, "
      "float16 to float64, complex64 or str",
      Quote(name));
}

absl::StatusOr<Shape> ParseShape(std::string_view entry) {
  const size_t close = entry.find(')');
  if (!entry.starts_with('(') || close == std::string_view::npos) {
    return InvalidArgument("the header's shape is not a tuple");
  }
  Dims dims;
  for (const absl::string_view word :
       absl::StrSplit(ToAbsl(entry.substr(1, close - 1)), ',', absl::SkipWhitespace())) {
    // Python 2 wrote "3L".
    const auto size = ParseInteger(ToStd(absl::StripSuffix(absl::StripAsciiWhitespace(word), "L")));
    if (!size) return InvalidArgument("the header's shape holds %s", Quote(ToStd(word)));
    dims.push_back(*size);
  }
  RETURN_IF_ERROR(CheckShape(dims));
  return Shape(dims);
}

// The items as they lie in the file, but little-endian.
absl::StatusOr<Tensor> ReadItems(std::FILE* file, const NpyHeader& header) {
  const int64_t bytes = SaturatingMul(header.spec.num_elements(), header.item_bytes);
  ASSIGN_OR_RETURN(Tensor items, Tensor::Allocate({DType::kUint8, {bytes}}));
  auto* data = items.mutable_data<uint8_t>();
  RETURN_IF_ERROR(ReadExactly(file, data, bytes, header.spec.ToString()));
  if (header.big_endian) {
    for (int64_t i = 0; i < bytes; i += header.word_bytes) {
      std::reverse(data + i, data + i + header.word_bytes);
    }
  }
  if (header.spec.dtype == DType::kBool) {
    std::replace_if(data, data + bytes, [](uint8_t byte) { return byte > 1; }, 1);
  }
  return items;
}

absl::StatusOr<Tensor> ToRowMajor(const Tensor& items, const NpyHeader& header) {
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(items.spec()));
  const Shape& shape = header.spec.shape;
  const Dims strides = shape.Strides();
  Dims index(shape.rank());
  int64_t target = 0;
  for (int64_t source = 0; source < shape.num_elements(); ++source) {
    std::memcpy(result.mutable_data() + target * header.item_bytes,
                items.data() + source * header.item_bytes, header.item_bytes);
    for (int axis = 0; axis < shape.rank(); ++axis) {
      target += strides[axis];
      if (++index[axis] < shape.dim(axis)) break;
      target -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return result;
}

// Each item is padded with NULs. UTF-8 never takes more room than UTF-32.
absl::StatusOr<Tensor> ToStrings(Tensor items, const NpyHeader& header) {
  const std::unique_ptr<void, int (*)(iconv_t)> converter(iconv_open("UTF-8", "UCS-4LE"),
                                                          iconv_close);
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(header.spec));
  std::string utf32;
  for (int64_t i = 0; i < result.num_elements(); ++i) {
    char* const item = items.mutable_data<char>() + i * header.item_bytes;
    std::string_view text(item, header.item_bytes);
    if (header.word_bytes == 4) {
      utf32 = text;
      char* source = utf32.data();
      char* target = item;
      size_t source_left = text.size();
      size_t target_left = text.size();
      iconv(converter.get(), &source, &source_left, &target, &target_left);
      if (source_left > 0) return InvalidArgument("string %d is not valid Unicode", i);
      text.remove_suffix(target_left);
    }
    result.mutable_data<StringElement>()[i] = text.substr(0, text.find_last_not_of('\0') + 1);
  }
  result.buffer()->set_characters(items.buffer());
  return result;
}

void WriteHeader(std::string_view type, const Shape& shape, std::FILE* file) {
  std::string text =
      absl::StrFormat("{'descr': '%s', 'fortran_order': False, 'shape': (%s%s), }", type,
                      absl::StrJoin(shape.dims(), ", "), shape.rank() == 1 ? "," : "");
  const size_t unpadded = kNpyMagic.size() + 4 + text.size() + 1;
  text.append(-unpadded % kHeaderAlignment, ' ').append("\n");
  absl::FPrintF(file, "%s%c%c%c%c%s", kNpyMagic, 1, 0, text.size() % 256, text.size() / 256, text);
}

absl::Status WriteStrings(const Tensor& tensor, std::FILE* file) {
  size_t width = 1;
  for (StringElement text : tensor.values<StringElement>()) {
    if (text.ends_with('\0')) {
      return InvalidArgument(".npy cannot hold a string that ends in a NUL byte; use JSON");
    }
    width = std::max(width, text.size());
  }
  WriteHeader("|S" + std::to_string(width), tensor.shape(), file);
  std::string item;
  for (StringElement text : tensor.values<StringElement>()) {
    item.assign(text).resize(width);
    std::fwrite(item.data(), 1, width, file);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<NpyHeader> ReadNpyHeader(std::FILE* file) {
  std::array<char, kNpyMagic.size() + 2> start{};
  RETURN_IF_ERROR(ReadExactly(file, start.data(), start.size(), "its signature"));
  if (std::string_view(start.data(), kNpyMagic.size()) != kNpyMagic) {
    return InvalidArgument("this is not a .npy file");
  }
  const int version = static_cast<uint8_t>(start[kNpyMagic.size()]);
  if (version < 1 || version > 3) {
    return InvalidArgument("the .npy version must be 1, 2 or 3, got %d", version);
  }
  uint32_t length = 0;
  RETURN_IF_ERROR(ReadExactly(file, &length, version == 1 ? 2 : 4, "its header's length"));
  if (length > kMaxHeaderBytes) return InvalidArgument("a header of %d bytes is too long", length);
  std::string text(length, '\0');
  RETURN_IF_ERROR(ReadExactly(file, text.data(), length, "its header"));

  NpyHeader header;
  ASSIGN_OR_RETURN(const std::string_view type, Entry(text, "descr"));
  if (type.empty()) return InvalidArgument("the header's descr is empty");
  RETURN_IF_ERROR(ParseType(type, header));
  ASSIGN_OR_RETURN(const std::string_view order, Entry(text, "fortran_order"));
  header.fortran_order = order.starts_with("True");
  ASSIGN_OR_RETURN(const std::string_view shape, Entry(text, "shape"));
  ASSIGN_OR_RETURN(header.spec.shape, ParseShape(shape));
  return header;
}

absl::StatusOr<Tensor> ReadNpy(std::FILE* file) {
  ASSIGN_OR_RETURN(const NpyHeader header, ReadNpyHeader(file));
  ASSIGN_OR_RETURN(Tensor items, ReadItems(file, header));
  if (header.fortran_order) {
    ASSIGN_OR_RETURN(items, ToRowMajor(items, header));
  }
  if (header.spec.dtype == DType::kString) return ToStrings(std::move(items), header);
  return items.As(header.spec);
}

absl::Status WriteNpy(const Tensor& tensor, std::FILE* file) {
  if (tensor.dtype() == DType::kString) return WriteStrings(tensor, file);
  const auto* type = std::ranges::find(kNumberTypes, tensor.dtype(), &NumberType::dtype);
  if (type == kNumberTypes.end()) {
    return InvalidArgument(".npy cannot hold %s; use JSON, or Cast to float32", tensor.dtype());
  }
  const char order = ElementBytes(tensor.dtype()) == 1 ? '|' : '<';
  WriteHeader(order + std::string(type->code), tensor.shape(), file);
  std::fwrite(tensor.data(), 1, tensor.bytes(), file);
  return absl::OkStatus();
}

}  // namespace tensord
