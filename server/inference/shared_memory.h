#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "kernels/core/run_context.h"
#include "server/formats/triton/raw_tensor.h"
#include "server/host/descriptor.h"

namespace tensord {

// The POSIX shared memory that callers have registered. Thread-safe.
//
// It is read and written as files are, and never mapped: its owner may shrink it at any time, which
// would be a fatal signal in a mapping, and is an error in one call here.
class SharedMemory {
 public:
  struct Region {
    std::string name;
    std::string key;
    int64_t offset;
    int64_t size;
    Descriptor file;
  };
  using Regions = std::map<std::string, std::shared_ptr<const Region>, std::less<>>;

  // A part of a region, which stays usable if that is unregistered.
  struct Window {
    triton::RawBytes Bytes() const;
    absl::Status Write(const Tensor& raw, const Environment& environment) const;

    std::shared_ptr<const Region> region;
    int64_t offset = 0;  // In the file.
    int64_t size = 0;
  };

  explicit SharedMemory(bool allowed);

  bool allowed() const { return allowed_; }

  absl::Status Register(const std::string& name, const std::string& key, uint64_t offset,
                        uint64_t size);

  // All of them if `name` is empty.
  void Unregister(std::string_view name);
  absl::StatusOr<Regions> List(std::string_view name) const;

  absl::StatusOr<Window> Find(std::string_view name, int64_t offset, int64_t size) const;

 private:
  absl::Status CheckAllowed() const;

  const bool allowed_;
  const size_t max_regions_;  // Each keeps a file open.
  mutable std::mutex mutex_;
  Regions regions_;
};

}  // namespace tensord
