#include "server/formats/triton/raw_tensor.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "kernels/core/status_macros.h"

namespace tensord::triton {
namespace {

using Length = uint32_t;
constexpr int64_t kLengthBytes = sizeof(Length);

absl::Status CopyAll(const RawBytes& bytes, std::byte* target, const Environment& environment) {
  constexpr int64_t kPiece = 64 << 10;
  return environment.pool.ParallelFor(
      CeilDiv(bytes.size, kPiece), CopyCost(kPiece), environment.cancellation,
      [&](int64_t begin, int64_t end, int) {
        const int64_t offset = begin * kPiece;
        return bytes.read(offset, {target + offset, target + std::min(end * kPiece, bytes.size)});
      });
}

// Points the elements into `raw`.
absl::Status FindStrings(std::string_view raw, std::span<StringElement> elements) {
  for (size_t i = 0; i < elements.size(); ++i) {
    Length length = 0;
    if (raw.size() >= kLengthBytes) std::memcpy(&length, raw.data(), kLengthBytes);
    if (raw.size() < kLengthBytes + size_t{length}) {
      return InvalidArgument(
          "each string must follow its length in four bytes, but string %d of %d ends past the "
          "data",
          i, elements.size());
    }
    elements[i] = raw.substr(kLengthBytes, length);
    raw.remove_prefix(kLengthBytes + length);
  }
  if (raw.empty()) return absl::OkStatus();
  return InvalidArgument("%d bytes follow the last of its %d strings", raw.size(), elements.size());
}

}  // namespace

RawBytes RawBytes::Of(ByteReader reader) {
  return {reader.remaining(), [reader](int64_t offset, std::span<std::byte> target) {
            ByteReader part = reader;
            part.Skip(offset);
            part.Read(target.data(), std::ssize(target));
            return absl::OkStatus();
          }};
}

absl::StatusOr<int64_t> RawFootprint(const TensorSpec& spec, int64_t size) {
  if (spec.dtype != DType::kString) {
    if (size == spec.bytes()) return Buffer::Footprint(size);
    return InvalidArgument("%s needs %d bytes, got %d", spec, spec.bytes(), size);
  }
  if (size / kLengthBytes < spec.num_elements()) {
    return InvalidArgument("%s needs four bytes for the length of each string, got %d in all", spec,
                           size);
  }
  return SaturatingAdd(Buffer::Footprint(spec.bytes()), Buffer::Footprint(size));
}

absl::StatusOr<Tensor> DecodeRaw(const TensorSpec& spec, const RawBytes& bytes,
                                 const Environment& environment) {
  RETURN_IF_ERROR(RawFootprint(spec, bytes.size).status());
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(spec, environment.account));
  if (spec.dtype == DType::kString) {
    ASSIGN_OR_RETURN(const BufferPtr raw, Buffer::Allocate(bytes.size, environment.account));
    RETURN_IF_ERROR(CopyAll(bytes, raw->data(), environment));
    RETURN_IF_ERROR(FindStrings({raw->as<char>(), static_cast<size_t>(bytes.size)},
                                tensor.mutable_values<StringElement>()));
    tensor.buffer()->set_characters(raw);
    return tensor;
  }
  RETURN_IF_ERROR(CopyAll(bytes, tensor.mutable_data(), environment));
  if (spec.dtype != DType::kBool) return tensor;
  const std::span<const uint8_t> flags = tensor.values<uint8_t>();
  const auto bad = std::ranges::find_if(flags, [](uint8_t flag) { return flag > 1; });
  if (bad == flags.end()) return tensor;
  return InvalidArgument("a bool must be 0 or 1, got %d at element %d", *bad, bad - flags.begin());
}

absl::StatusOr<Tensor> EncodeRaw(const Tensor& tensor, const Environment& environment) {
  if (tensor.dtype() != DType::kString) return tensor;
  int64_t size = 0;
  for (const StringElement text : tensor.values<StringElement>()) {
    if (!std::in_range<Length>(text.size())) {
      return ResourceExhausted("a string must be under 4 GiB, got %s",
                               FormatBytes(std::ssize(text)));
    }
    size += kLengthBytes + std::ssize(text);
  }
  ASSIGN_OR_RETURN(Tensor raw, Tensor::Allocate({DType::kUint8, {size}}, environment.account));
  char* next = raw.mutable_data<char>();
  for (const StringElement text : tensor.values<StringElement>()) {
    RETURN_IF_ERROR(environment.Checkpoint());
    const auto length = static_cast<Length>(text.size());
    std::memcpy(next, &length, kLengthBytes);
    next = std::ranges::copy(text, next + kLengthBytes).out;
  }
  return raw;
}

}  // namespace tensord::triton
