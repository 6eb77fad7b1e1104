#include "kernels/core/tensor.h"

#include <algorithm>
#include <cstring>

#include "kernels/core/status_macros.h"

namespace tensord {

absl::StatusOr<Tensor> Tensor::Allocate(TensorSpec spec, const AccountPtr& account) {
  RETURN_IF_ERROR(CheckShape(spec.shape));
  absl::StatusOr<BufferPtr> buffer = Buffer::Allocate(spec.bytes(), account);
  if (!buffer.ok()) return WithContext(buffer.status(), spec.ToString());
  if (spec.dtype == DType::kString) std::memset((*buffer)->data(), 0, spec.bytes());
  return Tensor(std::move(spec), *std::move(buffer));
}

absl::StatusOr<Tensor> Tensor::CopyBytes(TensorSpec spec, std::span<const std::byte> bytes,
                                         const AccountPtr& account) {
  RETURN_IF_ERROR(CheckShape(spec.shape));
  if (std::ssize(bytes) != spec.bytes()) {
    return InvalidArgument("%s takes %d bytes, got %d", spec, spec.bytes(), bytes.size());
  }
  ASSIGN_OR_RETURN(Tensor tensor, Allocate(std::move(spec), account));
  std::copy(bytes.begin(), bytes.end(), tensor.mutable_data());
  if (tensor.dtype() == DType::kString) RETURN_IF_ERROR(tensor.OwnStrings(account));
  return tensor;
}

absl::Status Tensor::OwnStrings(const AccountPtr& account) {
  int64_t total = 0;
  for (const StringElement text : values<StringElement>()) {
    total = SaturatingAdd(total, std::ssize(text));
  }
  ASSIGN_OR_RETURN(BufferPtr characters, Buffer::Allocate(total, account));
  char* next = characters->as<char>();
  for (StringElement& text : mutable_values<StringElement>()) {
    const StringElement copy(next, text.size());
    next = std::copy(text.begin(), text.end(), next);
    text = copy;
  }
  buffer_->set_characters(std::move(characters));
  return absl::OkStatus();
}

}  // namespace tensord
