// Resampling along the rows and the columns of an image, each on its own.

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "kernels/image/tiles.h"

namespace tensord::image {

enum class Sampling : uint8_t { kLinear, kFloor, kRound };

// A sample is source[low] + (source[high] - source[low]) * fraction.
struct Tap {
  int64_t low;
  int64_t high;
  float fraction;
};

// Where each row, or each column, of a result lies in its source.
struct AxisMap {
  double Position(int64_t i) const { return origin + step * (static_cast<double>(i) + shift); }

  // A position outside the source takes the nearest end, and NaN the start.
  Tap At(int64_t i) const {
    const double wanted = Position(i) + (sampling == Sampling::kRound ? 0.5 : 0.0);
    const double position = wanted > 0 ? std::min(wanted, static_cast<double>(size - 1)) : 0.0;
    const auto low = static_cast<int64_t>(position);
    const double fraction = sampling == Sampling::kLinear ? position - static_cast<double>(low) : 0;
    return {low, fraction > 0 ? low + 1 : low, static_cast<float>(fraction)};
  }

  Sampling sampling;
  int64_t size;  // Of the source.
  double step;
  double origin = 0;
  double shift = 0;
};

struct Resampling {
  Images source;
  Images result;
  AxisMap rows;  // Both are linear, for float32, or neither is, for any dtype.
  AxisMap columns;
  int64_t element_bytes = sizeof(float);
};

// Computes one tile of the result from image `source_image` of `x`.
void Resample(const Resampling& job, const Tile& tile, int64_t source_image, const std::byte* x,
              std::byte* y);

}  // namespace tensord::image
