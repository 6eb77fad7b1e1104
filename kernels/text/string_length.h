// Estimates of the work on string tensors.

#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/core/tensor.h"

namespace tensord::text {

// A plan cannot see how long strings are, and assumes this.
inline constexpr double kTypicalLength = 32;

inline double MeanLength(const Tensor& strings) {
  const BufferPtr& characters = strings.buffer()->characters();
  if (characters == nullptr) return 0;
  return static_cast<double>(characters->size()) /
         static_cast<double>(std::max<int64_t>(strings.num_elements(), 1));
}

}  // namespace tensord::text
