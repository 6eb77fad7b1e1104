// The one gather and the one scatter. They move rows of bytes, so they take every dtype.

#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/core/run_context.h"
#include "kernels/index/indices.h"

namespace tensord::index {

// The source is [batches, tables, rows, row], the indices are [batches, count], and the target is
// [batches, tables, count, row].
struct GatherShape {
  int64_t batches = 1;
  int64_t tables = 1;
  int64_t rows = 0;
  int64_t row_bytes = 0;
};

// The cost of moving `count` rows.
constexpr Nanoseconds RowsCost(int64_t count, int64_t row_bytes) {
  return static_cast<double>(count) * (kCostPerLookup + CopyCost(row_bytes));
}

// The bytes of one index of axis `axis - 1`: all the axes from `axis` on.
inline int64_t BytesFrom(const TensorSpec& spec, int axis) {
  return spec.shape.Product(axis, spec.rank()) * ElementBytes(spec.dtype);
}

// target[b, t, i] = source[b, t, indices[b, i]]. An index out of range is an error under `name`.
// Index is int32_t or int64_t.
template <class Index>
absl::Status GatherRows(const RunContext& context, const GatherShape& shape, std::string_view name,
                        std::span<const Index> indices, const std::byte* source, std::byte* target);

enum class ScatterSource : uint8_t { kRowPerIndex, kOneRow };

// target[indices[i]] = source[i], in order, so that the last of equal indices wins. Requires that
// each index is a row of the target, or negative: those are skipped.
absl::Status ScatterRows(const RunContext& context, Indices indices, int64_t row_bytes,
                         const std::byte* source, ScatterSource kind, std::byte* target);

}  // namespace tensord::index
