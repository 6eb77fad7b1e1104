// The vector loops around an integer product. Each takes one row, in place, and may run on to the
// end of its last panel.

#pragma once

#include <cstdint>

namespace tensord::linalg {

struct IntegerLoops {
  // sums -= a_zero * column_sums + b_zeros * row_sum, wrapping.
  void (*center)(int32_t* sums, int64_t count, int32_t a_zero, const int32_t* column_sums,
                 const int32_t* b_zeros, int32_t row_sum);

  // Leaves floats where the sums were.
  void (*scale)(int32_t* sums, int64_t count, const float* scales);

  // Round(x / scale) + zero, saturated to a byte, with NaN as 0. Leaves the bytes at the row's
  // start.
  void (*quantize)(float* x, int64_t count, float scale, float zero, bool is_signed);
};

IntegerLoops ChooseIntegerLoops();

}  // namespace tensord::linalg
