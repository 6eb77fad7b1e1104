// The inner loops of a strided copy: two axes that are small enough to stay in the cache.

#pragma once

#include <cstddef>
#include <cstdint>

namespace tensord::layout {

// The size of tile that a copy aims for.
inline constexpr int64_t kTileBytes = 16 << 10;

// Strides are in bytes.
struct CopyAxis {
  int64_t size = 1;
  int64_t source_stride = 0;
  int64_t target_stride = 0;
};

// `rows` by `columns` cells, each a run of bytes that is contiguous in the source and the target.
struct CopyTile {
  int64_t cell_bytes = 0;
  CopyAxis rows = {};
  CopyAxis columns = {};
};

// Fastest if the columns lie side by side in the target. The pointers need no alignment.
void Copy(const CopyTile& tile, const std::byte* source, std::byte* target);

}  // namespace tensord::layout
