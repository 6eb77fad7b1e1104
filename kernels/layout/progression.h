// The numbers start, start + step, start + 2 * step, ...
//
// Each is computed from its index, so that rounding errors do not add up.

#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

namespace tensord::layout {

// How many terms come before `stop`. Saturates. Requires that `step` is not 0, and nothing is NaN.
inline int64_t CountTerms(double start, double stop, double step) {
  if (step > 0 ? stop <= start : stop >= start) return 0;
  const double count = std::max(std::ceil((stop - start) / step), 1.0);
  return count < 0x1p63 ? static_cast<int64_t>(count) : std::numeric_limits<int64_t>::max();
}

inline int64_t CountTerms(int64_t start, int64_t stop, int64_t step) {
  if (step > 0 ? stop <= start : stop >= start) return 0;
  const auto distance = [](int64_t a, int64_t b) {
    return static_cast<uint64_t>(std::max(a, b)) - static_cast<uint64_t>(std::min(a, b));
  };
  const uint64_t count = (distance(start, stop) - 1) / distance(step, 0) + 1;
  return static_cast<int64_t>(std::min<uint64_t>(count, std::numeric_limits<int64_t>::max()));
}

// Term `first + offset`. An offset of 32 bits lets a loop over it be vectorised.
inline double Term(double start, double step, int64_t first, int32_t offset) {
  return start + (static_cast<double>(first) + offset) * step;
}

// Exact whenever the term fits, even if the product does not.
inline int64_t Term(int64_t start, int64_t step, int64_t first, int32_t offset) {
  return static_cast<int64_t>(static_cast<uint64_t>(start) +
                              static_cast<uint64_t>(first + offset) * static_cast<uint64_t>(step));
}

}  // namespace tensord::layout
