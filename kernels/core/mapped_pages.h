// Memory straight from the system. It joins the process only as it is touched, which for huge pages
// is faster than anyone can watch, so large mappings are accounted for in advance. Thread-safe.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace tensord {

// A mapping of at least this size is large.
inline constexpr int64_t kHugePageBytes = 2 << 20;

// Null if the system has no memory.
std::byte* MapPages(int64_t bytes);
void UnmapPages(std::byte* pages, int64_t bytes);

int64_t LargeMappedBytes();

// Whether touching all of every large mapping would add no more than `room` to the process.
bool UntouchedPagesFit(int64_t room);

// MapPages calls `gate`, which may block, before it returns a large mapping. That mapping counts as
// untouched by then. Null removes the gate, once no thread is in it.
void SetMappingGate(std::function<void()> gate);

// While this lives, the thread's new mappings neither pass the gate nor count as untouched. It is
// for memory that fills at a network's pace, or as other memory is freed.
class GradualFilling {
 public:
  GradualFilling();
  GradualFilling(const GradualFilling&) = delete;
  GradualFilling& operator=(const GradualFilling&) = delete;
  ~GradualFilling();
};

}  // namespace tensord
