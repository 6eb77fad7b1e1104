// The vector loops under winograd.h. Along an axis, 4 or 6 points stand for 2 or 4 outputs of a
// filter with three taps, and 1 point leaves the axis as it is.

#pragma once

#include <array>
#include <cstdint>

namespace tensord::nn {

// Six points are 0, infinity, and these with either sign. They round far less than 1 and 2 would.
inline constexpr float kNearPoint = 0.625;
inline constexpr float kFarPoint = 1.5;

inline constexpr int kMaxPoints = 6;

// Each takes one tile, whose pixels are listed by rows. Point `i` lies at `points + i * stride`.
// There are at least 16 channels.
struct WinogradLoops {
  void (*to_points)(const float* const* pixels, int64_t channels, float* points, int64_t stride);

  // Gives whether all that it wrote is finite.
  bool (*to_pixels)(const float* points, int64_t stride, int64_t channels, float* const* pixels);
};

// For 1 by 6, 4 by 4 or 4 by 6 points.
WinogradLoops ChooseWinogradLoops(int height_points, int width_points);

}  // namespace tensord::nn
