#include "kernels/index/rows.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/core/status_macros.h"
#include "kernels/layout/cell_copy.h"

namespace tensord::index {
namespace {

// Longer rows are each copied in parallel, which also lets a cancellation in.
constexpr int64_t kLongRowBytes = 256 << 10;

// How many rows ahead a gather asks for memory. The processor cannot guess where they are.
constexpr int64_t kPrefetchDistance = 8;

// Returns how many rows it copied before an index was out of range.
template <class Index>
int64_t GatherFromTable(const std::byte* table, int64_t rows, int64_t row_bytes,
                        std::span<const Index> indices, std::byte* target) {
  return layout::VisitCellCopier(row_bytes, [=](auto copy) {
    const int64_t count = std::ssize(indices);
    for (int64_t i = 0; i < count; ++i) {
      if (copy.bytes() > 8 && i + kPrefetchDistance < count) {
        const int64_t later = indices[i + kPrefetchDistance];
        if (InRange(later, rows)) {
          __builtin_prefetch(table + later * copy.bytes());
          __builtin_prefetch(table + later * copy.bytes() +
                             std::min<int64_t>(copy.bytes() - 1, 64));
        }
      }
      if (!InRange(indices[i], rows)) return i;
      copy(table + indices[i] * copy.bytes(), target + i * copy.bytes());
    }
    return count;
  });
}

}  // namespace

template <class Index>
absl::Status GatherRows(const RunContext& context, const GatherShape& shape, std::string_view name,
                        std::span<const Index> indices, const std::byte* source,
                        std::byte* target) {
  const int64_t row_bytes = shape.row_bytes;
  if (indices.empty() || shape.tables == 0 || row_bytes == 0) {
    return CheckIndices(context, name, indices, shape.rows);
  }
  const int64_t count = std::ssize(indices) / shape.batches;
  const auto gather = [&](int64_t begin, int64_t end) {
    int64_t table = begin / count;
    for (int64_t next = begin; next < end; ++table) {
      const int64_t first = next - table * count;
      const int64_t position = shape.batches == 1 ? first : table / shape.tables * count + first;
      const auto some = indices.subspan(position, std::min(count - first, end - next));
      const std::byte* rows = source + table * shape.rows * row_bytes;
      int64_t done = 0;
      if (row_bytes < kLongRowBytes) {
        done = GatherFromTable(rows, shape.rows, row_bytes, some, target + next * row_bytes);
      } else {
        for (; done < std::ssize(some) && InRange(some[done], shape.rows); ++done) {
          RETURN_IF_ERROR(context.Copy(rows + some[done] * row_bytes,
                                       target + (next + done) * row_bytes, row_bytes));
        }
      }
      if (done < std::ssize(some)) return OutOfRange(name, position + done, some[done], shape.rows);
      next += done;
    }
    return absl::OkStatus();
  };
  return context.ParallelFor(shape.tables * std::ssize(indices), RowsCost(1, row_bytes), gather);
}

template absl::Status GatherRows(const RunContext&, const GatherShape&, std::string_view,
                                 std::span<const int32_t>, const std::byte*, std::byte*);
template absl::Status GatherRows(const RunContext&, const GatherShape&, std::string_view,
                                 std::span<const int64_t>, const std::byte*, std::byte*);

absl::Status ScatterRows(const RunContext& context, Indices indices, int64_t row_bytes,
                         const std::byte* source, ScatterSource kind, std::byte* target) {
  const int64_t step = kind == ScatterSource::kRowPerIndex ? row_bytes : 0;
  const auto scatter = [&](int64_t begin, int64_t end) {
    if (row_bytes >= kLongRowBytes) {
      for (int64_t i = begin; i < end; ++i) {
        if (indices[i] < 0) continue;
        RETURN_IF_ERROR(
            context.Copy(source + i * step, target + indices[i] * row_bytes, row_bytes));
      }
      return absl::OkStatus();
    }
    layout::VisitCellCopier(row_bytes, [=](auto copy) {
      for (int64_t i = begin; i < end; ++i) {
        if (indices[i] >= 0) copy(source + i * step, target + indices[i] * copy.bytes());
      }
    });
    return absl::OkStatus();
  };
  return context.SerialFor(std::ssize(indices), RowsCost(1, row_bytes), scatter);
}

}  // namespace tensord::index
