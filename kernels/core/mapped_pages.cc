#include "kernels/core/mapped_pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <shared_mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace tensord {
namespace {

thread_local int gradual_fillings = 0;

int64_t CountUntouched(std::byte* pages, int64_t bytes) {
  const int64_t page_bytes = sysconf(_SC_PAGESIZE);
  std::vector<unsigned char> states((bytes + page_bytes - 1) / page_bytes);
  if (mincore(pages, bytes, states.data()) != 0) return 0;
  return page_bytes * std::ranges::count_if(states, [](int state) { return (state & 1) == 0; });
}

class LargeMappings {
 public:
  static LargeMappings& Get() {
    static auto* const mappings = new LargeMappings;
    return *mappings;
  }

  void Add(std::byte* pages, int64_t bytes, int64_t untouched) {
    const std::lock_guard lock(mutex_);
    mappings_[pages] = {.bytes = bytes, .untouched = untouched};
    bytes_ += bytes;
    untouched_ += untouched;
  }

  void Remove(std::byte* pages) {
    const std::lock_guard lock(mutex_);
    const Mapping mapping = mappings_.extract(pages).mapped();
    bytes_ -= mapping.bytes;
    untouched_ -= mapping.untouched;
  }

  int64_t bytes() {
    const std::lock_guard lock(mutex_);
    return bytes_;
  }

  // Counts only fall, so the system is asked only if the last ones do not fit.
  bool Fit(int64_t room) {
    const std::lock_guard lock(mutex_);
    if (untouched_ <= room) return true;
    for (auto& [pages, mapping] : mappings_) {
      if (mapping.untouched == 0) continue;
      const int64_t untouched = CountUntouched(pages, mapping.bytes);
      untouched_ += untouched - std::exchange(mapping.untouched, untouched);
    }
    return untouched_ <= room;
  }

  void SetGate(std::function<void()> gate) {
    const std::lock_guard lock(gate_mutex_);
    gate_ = std::move(gate);
  }

  void PassGate() {
    const std::shared_lock lock(gate_mutex_);
    if (gate_) gate_();
  }

 private:
  struct Mapping {
    int64_t bytes;
    int64_t untouched;  // When it was last counted.
  };

  std::mutex mutex_;
  absl::flat_hash_map<std::byte*, Mapping> mappings_;
  int64_t bytes_ = 0;
  int64_t untouched_ = 0;

  std::shared_mutex gate_mutex_;
  std::function<void()> gate_;
};

}  // namespace

std::byte* MapPages(int64_t bytes) {
  const int64_t slack = bytes >= kHugePageBytes ? kHugePageBytes : 0;
  void* const mapped =
      mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* const start = static_cast<std::byte*>(mapped);
  if (slack == 0) return start;
  // Only aligned ranges get huge pages.
  const auto lead = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(start) % kHugePageBytes);
  std::byte* const pages = start + lead;
  if (lead > 0) munmap(start, lead);
  munmap(pages + bytes, slack - lead);
  madvise(pages, bytes, MADV_HUGEPAGE);
  const bool sudden = gradual_fillings == 0;
  LargeMappings::Get().Add(pages, bytes, sudden ? bytes : 0);
  if (sudden) LargeMappings::Get().PassGate();
  return pages;
}

void UnmapPages(std::byte* pages, int64_t bytes) {
  if (bytes >= kHugePageBytes) LargeMappings::Get().Remove(pages);
  munmap(pages, bytes);
}

int64_t LargeMappedBytes() { return LargeMappings::Get().bytes(); }

bool UntouchedPagesFit(int64_t room) { return LargeMappings::Get().Fit(room); }

void SetMappingGate(std::function<void()> gate) { LargeMappings::Get().SetGate(std::move(gate)); }

GradualFilling::GradualFilling() { ++gradual_fillings; }
GradualFilling::~GradualFilling() { --gradual_fillings; }

}  // namespace tensord
