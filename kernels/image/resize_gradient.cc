// Each tile of dx collects what falls on it, so no two workers write to one element.

#include "kernels/image/resize_gradient.h"

#include <algorithm>
#include <cstdint>

#include "kernels/core/status_macros.h"

namespace tensord::image {
namespace {

// The first of [0, count) for which `reached` holds, which it does from there on; else `count`.
template <class Predicate>
int64_t FirstWhere(int64_t count, const Predicate& reached) {
  Interval range = {0, count};
  while (range.size() > 0) {
    const int64_t middle = range.begin + range.size() / 2;
    range = reached(middle) ? Interval{range.begin, middle} : Interval{middle + 1, range.end};
  }
  return range.begin;
}

// Those of `count` results that read the part `source` of their source.
Interval Readers(const AxisMap& map, int64_t count, Interval source) {
  return {FirstWhere(count, [&](int64_t i) { return map.At(i).high >= source.begin; }),
          FirstWhere(count, [&](int64_t i) { return map.At(i).low >= source.end; })};
}

// Adds the shares of `count` values to the two ends of `tap`, where those lie `within`. The target
// starts at within.begin.
void Spread(const float* __restrict values, int64_t count, const Tap& tap, Interval within,
            int64_t stride, float* __restrict target) {
  const auto add = [&](int64_t position, float weight) {
    if (!within.contains(position)) return;
    float* sums = target + (position - within.begin) * stride;
    for (int64_t i = 0; i < count; ++i) sums[i] += weight * values[i];
  };
  add(tap.low, 1 - tap.fraction);
  if (tap.high != tap.low) add(tap.high, tap.fraction);
}

absl::Status CollectTile(const RunContext& context, const Resampling& job, const Tile& tile,
                         const float* dy, float* dx) {
  const int64_t channels = tile.channels.size();
  const int64_t row_stride = job.source.Offset(0, 1);
  float* const target = dx + tile.Offset(job.source, tile.rows.begin);
  for (int64_t row = 0; row < tile.rows.size(); ++row) {
    std::fill_n(target + row * row_stride, tile.row_elements(), 0.0F);
  }
  const Interval rows = Readers(job.rows, job.result.height, tile.rows);
  const Interval columns = Readers(job.columns, job.result.width, tile.columns);
  Tap taps[kMaxTileColumns];
  float line[kMaxTileRowElements];
  for (int64_t first = columns.begin; first < columns.end; first += kMaxTileColumns) {
    const int64_t count = std::min(kMaxTileColumns, columns.end - first);
    for (int64_t i = 0; i < count; ++i) taps[i] = job.columns.At(first + i);
    for (int64_t row = rows.begin; row < rows.end; ++row) {
      const float* pixel = dy + job.result.Offset(tile.image, row, first) + tile.channels.begin;
      std::fill_n(line, tile.row_elements(), 0.0F);
      for (int64_t i = 0; i < count; ++i, pixel += job.result.channels) {
        Spread(pixel, channels, taps[i], tile.columns, channels, line);
      }
      Spread(line, tile.row_elements(), job.rows.At(row), tile.rows, row_stride, target);
      RETURN_IF_ERROR(context.Checkpoint());
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ResizeGradient(const RunContext& context, const Resampling& job, const float* dy,
                            float* dx) {
  if (job.result.elements() == 0) return context.Zero(dx, job.source.elements() * sizeof(float));
  const double readers =
      static_cast<double>(job.result.elements()) / static_cast<double>(job.source.elements());
  return ForEachTile(context, job.source, 0.3 + kGradientCostPerElement * readers,
                     [&](const Tile& tile) { return CollectTile(context, job, tile, dy, dx); });
}

}  // namespace tensord::image
