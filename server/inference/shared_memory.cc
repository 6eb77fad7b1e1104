#include "server/inference/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "kernels/core/status_macros.h"
#include "server/formats/file_bytes.h"

namespace tensord {
namespace {

constexpr size_t kMaxNameBytes = 255;

absl::Status Unknown(std::string_view name) {
  return NotFound("no shared memory region %s is registered", Quote(name));
}

absl::Status Shrunk(const SharedMemory::Region& region) {
  return InvalidArgument("shared memory region %s has shrunk since it was registered",
                         Quote(region.name));
}

int64_t SizeOf(const Descriptor& file) {
  struct stat info{};
  return fstat(file.get(), &info) == 0 && S_ISREG(info.st_mode) ? info.st_size : 0;
}

}  // namespace

triton::RawBytes SharedMemory::Window::Bytes() const {
  return {size, [window = *this](int64_t from, std::span<std::byte> target) {
            const Region& region = *window.region;
            return ReadAt(region.file.get(), window.offset + from, target).ok() ? absl::OkStatus()
                                                                                : Shrunk(region);
          }};
}

absl::Status SharedMemory::Window::Write(const Tensor& raw, const Environment& environment) const {
  constexpr int64_t kPiece = 1 << 20;
  if (raw.bytes() > size) {
    return InvalidArgument("it takes %d bytes, and shared_memory_byte_size is %d", raw.bytes(),
                           size);
  }
  if (SizeOf(region->file) < offset + size) return Shrunk(*region);
  for (int64_t done = 0; done < raw.bytes();) {
    RETURN_IF_ERROR(environment.Checkpoint());
    const ssize_t count =
        TEMP_FAILURE_RETRY(pwrite(region->file.get(), raw.data() + done,
                                  std::min(kPiece, raw.bytes() - done), offset + done));
    if (count <= 0) return absl::ErrnoToStatus(errno, "cannot write to shared memory");
    done += count;
  }
  return absl::OkStatus();
}

SharedMemory::SharedMemory(bool allowed)
    : allowed_(allowed), max_regions_(std::min(1024L, sysconf(_SC_OPEN_MAX) / 8)) {}

absl::Status SharedMemory::CheckAllowed() const {
  if (allowed_) return absl::OkStatus();
  return absl::FailedPreconditionError("shared memory is off; --allow_shared_memory turns it on");
}

absl::Status SharedMemory::Register(const std::string& name, const std::string& key,
                                    uint64_t offset, uint64_t size) {
  RETURN_IF_ERROR(CheckAllowed());
  if (name.empty() || name.size() > kMaxNameBytes) {
    return InvalidArgument("name must have 1 to %d bytes, got %s", kMaxNameBytes, Quote(name));
  }
  if (key.size() > kMaxNameBytes ||
      key.find_first_of(std::string_view("/\0", 2), 1) != std::string::npos) {
    return InvalidArgument(
        "key must be a name for shm_open, with a slash only at its start, got %s", Quote(key));
  }
  Descriptor file(shm_open(key.c_str(), O_RDWR | O_NONBLOCK, 0));
  if (!file.valid())
    return InvalidArgument("cannot open key %s: %s", Quote(key), std::strerror(errno));
  const uint64_t whole = SizeOf(file);
  if (offset > whole || size > whole - offset) {
    return InvalidArgument("offset %d and byte_size %d pass the end of key %s, which has %d bytes",
                           offset, size, Quote(key), whole);
  }
  const std::lock_guard lock(mutex_);
  if (regions_.contains(name)) {
    return absl::AlreadyExistsError("shared memory region " + Quote(name) +
                                    " is registered already");
  }
  if (regions_.size() == max_regions_) {
    return ResourceExhausted("at most %d shared memory regions may be registered", max_regions_);
  }
  regions_[name] = std::make_shared<const Region>(
      Region{name, key, static_cast<int64_t>(offset), static_cast<int64_t>(size), std::move(file)});
  return absl::OkStatus();
}

void SharedMemory::Unregister(std::string_view name) {
  const std::lock_guard lock(mutex_);
  std::erase_if(regions_,
                [name](const auto& region) { return name.empty() || region.first == name; });
}

absl::StatusOr<SharedMemory::Regions> SharedMemory::List(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  if (name.empty()) return regions_;
  const auto found = regions_.find(name);
  if (found == regions_.end()) return Unknown(name);
  return Regions{*found};
}

absl::StatusOr<SharedMemory::Window> SharedMemory::Find(std::string_view name, int64_t offset,
                                                        int64_t size) const {
  RETURN_IF_ERROR(CheckAllowed());
  if (name.empty()) return Unknown(name);
  ASSIGN_OR_RETURN(const Regions found, List(name));
  const std::shared_ptr<const Region>& region = found.begin()->second;
  if (offset > region->size || size > region->size - offset) {
    return InvalidArgument(
        "offset %d and byte size %d pass the end of shared memory region %s, which has %d bytes",
        offset, size, Quote(name), region->size);
  }
  return Window{region, region->offset + offset, size};
}

}  // namespace tensord
