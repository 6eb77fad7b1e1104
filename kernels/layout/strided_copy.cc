#include "kernels/layout/strided_copy.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <utility>

#include "kernels/core/block_allocator.h"
#include "kernels/core/status_macros.h"

namespace tensord::layout {
namespace {

// The length of a row in the target, when a tile is transposed.
constexpr int64_t kTransposedRowBytes = 256;

// With fewer cells than this, getting to a tile takes longer than copying it.
constexpr int64_t kMinTileCells = 64;

constexpr Nanoseconds kCostPerTile = 10;
constexpr Nanoseconds kCostPerCell = 0.3;

// Whether a step on `outer` continues where `inner` ends, on both sides.
bool Continues(const CopyAxis& outer, const CopyAxis& inner) {
  return outer.source_stride == inner.source_stride * inner.size &&
         outer.target_stride == inner.target_stride * inner.size;
}

// The steps from one block of `axis` to the next.
CopyAxis Blocks(const CopyAxis& axis, int64_t block) {
  return {CeilDiv(axis.size, block), axis.source_stride * block, axis.target_stride * block};
}

}  // namespace

StridedCopy::StridedCopy(int64_t element_bytes, const Dims& sizes, const Placement& source,
                         const Placement& target) {
  if (std::ranges::count(sizes, 0) > 0) return;
  source_offset_ = source.offset * element_bytes;
  target_offset_ = target.offset * element_bytes;

  Axes given;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    if (sizes[axis] == 1) continue;
    given.push_back(
        {sizes[axis], source.strides[axis] * element_bytes, target.strides[axis] * element_bytes});
  }
  std::ranges::sort(given, std::ranges::greater(), &CopyAxis::target_stride);

  Axes axes;
  for (CopyAxis axis : given) {
    if (!axes.empty() && Continues(axes.back(), axis)) {
      axis.size *= axes.back().size;
      axes.pop_back();
    }
    axes.push_back(axis);
  }

  const bool ends_in_run = !axes.empty() && Continues(axes.back(), {element_bytes, 1, 1});
  if (axes.size() == (ends_in_run ? 1 : 0) && target.offset == 0)
    run_start_ = source.offset * element_bytes;
  int64_t cell_bytes = element_bytes;
  if (ends_in_run && axes.back().size * element_bytes <= kTileBytes) {
    cell_bytes *= axes.back().size;
    axes.pop_back();
  }
  CutIntoTiles(cell_bytes, std::move(axes));
}

void StridedCopy::CutIntoTiles(int64_t cell_bytes, Axes axes) {
  while (axes.size() < 2) axes.insert(axes.begin(), CopyAxis());
  const CopyAxis columns = axes.back();
  axes.pop_back();

  // If another axis is denser in the source than the columns, tiles span both, so that whole cache
  // lines are read as well as written.
  auto chosen = std::ranges::min_element(axes, {}, [](const CopyAxis& axis) {
    return std::pair(axis.source_stride == 0, std::abs(axis.source_stride));
  });
  const bool transposes = cell_bytes < kTransposedRowBytes && chosen->source_stride != 0 &&
                          std::abs(chosen->source_stride) < std::abs(columns.source_stride);
  if (!transposes) chosen = axes.end() - 1;
  if (cell_bytes < kCacheLineBytes && chosen->size * columns.size < kMinTileCells) {
    chosen = std::ranges::max_element(axes, {}, &CopyAxis::size);
  }
  const CopyAxis rows = *chosen;
  axes.erase(chosen);

  const int64_t cells = std::max<int64_t>(1, kTileBytes / cell_bytes);
  const int64_t width =
      transposes ? std::max(kTransposedRowBytes / cell_bytes, cells / rows.size) : cells;
  tile_ = {cell_bytes, rows, columns};
  tile_.columns.size = std::min(columns.size, width);
  tile_.rows.size = std::clamp<int64_t>(cells / tile_.columns.size, 1, rows.size);
  rows_ = rows.size;
  columns_ = columns.size;

  loops_ = std::move(axes);
  loops_.push_back(Blocks(rows, tile_.rows.size));
  loops_.push_back(Blocks(columns, tile_.columns.size));
  tile_count_ = 1;
  for (const CopyAxis& loop : loops_) tile_count_ *= loop.size;

  const int64_t tile_cells = tile_.rows.size * tile_.columns.size;
  tile_cost_ = kCostPerTile + CopyCost(tile_cells * cell_bytes);
  if (std::abs(columns.source_stride) > cell_bytes) {
    tile_cost_ += kCostPerCell * static_cast<double>(tile_cells);
  }
}

void StridedCopy::CopyTiles(int64_t begin, int64_t end, const void* source, void* target) const {
  const int depth = static_cast<int>(loops_.size());
  Dims position(depth);
  int64_t from = source_offset_;
  int64_t to = target_offset_;
  int64_t rest = begin;
  for (int loop = depth - 1; rest > 0; --loop) {
    position[loop] = rest % loops_[loop].size;
    rest /= loops_[loop].size;
    from += position[loop] * loops_[loop].source_stride;
    to += position[loop] * loops_[loop].target_stride;
  }

  CopyTile tile = tile_;
  for (int64_t index = begin; index < end; ++index) {
    tile.rows.size = std::min(tile_.rows.size, rows_ - position[depth - 2] * tile_.rows.size);
    tile.columns.size =
        std::min(tile_.columns.size, columns_ - position[depth - 1] * tile_.columns.size);
    Copy(tile, static_cast<const std::byte*>(source) + from, static_cast<std::byte*>(target) + to);
    for (int loop = depth - 1; loop >= 0; --loop) {
      const CopyAxis& axis = loops_[loop];
      const bool wraps = position[loop] + 1 == axis.size;
      const int64_t steps = wraps ? -position[loop] : 1;
      position[loop] += steps;
      from += steps * axis.source_stride;
      to += steps * axis.target_stride;
      if (!wraps) break;
    }
  }
}

absl::Status StridedCopy::Run(const RunContext& context, const void* source, void* target) const {
  return context.ParallelFor(tile_count_, tile_cost_, [&](int64_t begin, int64_t end) {
    CopyTiles(begin, end, source, target);
  });
}

Shape Permuted(const Shape& shape, absl::Span<const int64_t> perm) {
  Dims dims;
  for (int64_t axis : perm) dims.push_back(shape.dims()[axis]);
  return dims;
}

StridedCopy Transposition(const TensorSpec& x, absl::Span<const int64_t> perm) {
  // Where axes have been split, the strides of an empty shape might overflow.
  if (x.num_elements() == 0) return {ElementBytes(x.dtype), {0}, {}, {}};
  const Shape y = Permuted(x.shape, perm);
  const Dims strides = x.shape.Strides();
  Placement source;
  for (int64_t axis : perm) source.strides.push_back(strides[axis]);
  return {ElementBytes(x.dtype), y.dims(), source, {y.Strides()}};
}

absl::StatusOr<Tensor> Transposed(const RunContext& context, const Tensor& x,
                                  absl::Span<const int64_t> perm) {
  const TensorSpec spec = {x.dtype(), Permuted(x.shape(), perm)};
  const StridedCopy copy = Transposition(x.spec(), perm);
  if (copy.run_start() == 0) return x.As(spec);
  ASSIGN_OR_RETURN(Tensor y, context.Temporary(spec));
  RETURN_IF_ERROR(copy.Run(context, x.data(), y.mutable_data()));
  return y;
}

StridedCopy Broadcasting(const TensorSpec& x, const Shape& shape) {
  const Dims strides = x.shape.Strides();
  Placement source = {Dims(shape.rank() - x.rank(), 0)};
  for (int axis = 0; axis < x.rank(); ++axis) {
    source.strides.push_back(x.dim(axis) == 1 ? 0 : strides[axis]);
  }
  return {ElementBytes(x.dtype), shape.dims(), source, {shape.Strides()}};
}

absl::Status FillWith(const RunContext& context, const void* element, Tensor& target) {
  const int64_t element_bytes = ElementBytes(target.dtype());
  const auto* bytes = static_cast<const std::byte*>(element);
  if (std::count(bytes, bytes + element_bytes, std::byte{0}) == element_bytes) {
    return context.Zero(target.mutable_data(), target.bytes());
  }
  return StridedCopy(element_bytes, {target.num_elements()}, {{0}}, {{1}})
      .Run(context, element, target.mutable_data());
}

}  // namespace tensord::layout
