#include "server/formats/file_bytes.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <functional>

#include "kernels/core/mapped_pages.h"
#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

// The whole pages inside `bytes`.
std::span<char> PagesIn(std::string_view bytes) {
  const auto page = static_cast<size_t>(getpagesize());
  void* first = const_cast<char*>(bytes.data());
  size_t size = bytes.size();
  if (std::align(page, page, first, size) == nullptr) return {};
  return {static_cast<char*>(first), size / page * page};
}

}  // namespace

absl::Status ReadAt(int descriptor, int64_t offset, std::span<std::byte> target) {
  while (!target.empty()) {
    const ssize_t count =
        TEMP_FAILURE_RETRY(pread(descriptor, target.data(), target.size(), offset));
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot read the file");
    if (count == 0) return InvalidArgument("the file was cut short while it was read");
    target = target.subspan(count);
    offset += count;
  }
  return absl::OkStatus();
}

void NormalizeBools(Tensor& tensor) {
  if (tensor.dtype() != DType::kBool) return;
  for (uint8_t& element : tensor.mutable_values<uint8_t>()) element = element != 0 ? 1 : 0;
}

absl::StatusOr<std::unique_ptr<FileBytes>> FileBytes::Read(int descriptor, int64_t size,
                                                           const AccountPtr& account) {
  if (size == 0) return InvalidArgument("the file is empty");
  ASSIGN_OR_RETURN(MemoryCharge charge, MemoryCharge::Make(account, size));
  void* const data = mmap(nullptr, size, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (data == MAP_FAILED)
    return Unavailable("the system has no %s for the file", FormatBytes(size));
  std::unique_ptr<FileBytes> file(new FileBytes(static_cast<char*>(data), size, std::move(charge)));
  RETURN_IF_ERROR(ReadAt(descriptor, 0, {static_cast<std::byte*>(data), file->size_}));
  return file;
}

FileBytes::~FileBytes() { munmap(data_, size_); }

absl::StatusOr<Tensor> FileBytes::Take(std::string_view part, const TensorSpec& spec) {
  constexpr size_t kChunkBytes = 2 << 20;
  const bool is_own = !std::less()(part.data(), static_cast<const char*>(data_)) &&
                      std::less()(part.data(), bytes().end());
  if (is_own) charge_.Shrink(std::ssize(PagesIn(part)));
  const GradualFilling gradual;
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(spec, charge_.account()));
  std::string_view copied = part.substr(0, 0);
  for (size_t at = 0; at < part.size(); at += kChunkBytes) {
    const std::string_view chunk = part.substr(at, kChunkBytes);
    std::memcpy(tensor.mutable_data() + at, chunk.data(), chunk.size());
    copied = {copied.data(), chunk.end()};
    const std::span<char> pages = PagesIn(copied);
    if (!is_own || pages.empty()) continue;
    madvise(pages.data(), pages.size(), MADV_DONTNEED);
    copied = {pages.data() + pages.size(), chunk.end()};
  }
  NormalizeBools(tensor);
  return tensor;
}

}  // namespace tensord
