// The vector loops around an integer product. Each takes one row. Those that work in place may run
// on to the end of its last panel.

#pragma once

#include <cstdint>

namespace tensord::linalg {

// What a row's sums have too much, wrapping: all + a_zero * column_sums + row_sum * b_zeros.
struct Excess {
  int32_t all;
  int32_t a_zero;
  int32_t row_sum;
};

struct IntegerLoops {
  // Writes bytes less `zero` as Int16Pair, and zeros up to a multiple of four. Gives their excess.
  int32_t (*widen)(const uint8_t* bytes, int64_t count, int32_t zero, int16_t* pairs);

  void (*center)(int32_t* sums, int64_t count, Excess excess, const int32_t* column_sums,
                 const int32_t* b_zeros);

  // Leaves floats where the sums were.
  void (*scale)(int32_t* sums, int64_t count, const float* scales);

  // Round(x / scale) + zero, saturated to a byte, with NaN as 0. Leaves the bytes at the row's
  // start.
  void (*quantize)(float* x, int64_t count, float scale, float zero, bool is_signed);
};

IntegerLoops ChooseIntegerLoops();

}  // namespace tensord::linalg
