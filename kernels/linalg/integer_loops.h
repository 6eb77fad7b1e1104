// The vector loops around products and sums of quantized bytes.

#pragma once

#include <array>
#include <cstdint>

namespace tensord::linalg {

// What a row's sums have too much, wrapping: all + a_zero * column_sums + row_sum * b_zeros.
struct Excess {
  int32_t all;
  int32_t a_zero;
  int32_t row_sum;
};

// Part of a result. Its rows are `stride` apart, and can be used up to the end of their last panel.
struct Sums {
  int32_t* data;
  int64_t stride;
  int64_t rows;
  int64_t columns;
};

// Round(x / scale) + zero, saturated to a byte, with NaN as 0.
struct Quantization {
  float scale;
  int32_t zero;
  bool is_signed;
};

struct IntegerLoops {
  // Writes bytes less `zero` as Int16Pair, and zeros up to a multiple of four. Gives their excess.
  int32_t (*widen)(const uint8_t* bytes, int64_t count, int32_t zero, int16_t* pairs);

  // Takes out each row's excess. With `scales`, it leaves floats where the sums were.
  void (*center)(Sums sums, const Excess* excesses, const int32_t* column_sums,
                 const int32_t* b_zeros, const float* scales);

  // Reads such floats.
  void (*quantize)(Sums reals, Quantization quantization, uint8_t* y, int64_t y_stride);

  // `each` is for a, b and y, which may be either of them.
  void (*add)(const uint8_t* a, const uint8_t* b, int64_t count, std::array<Quantization, 3> each,
              uint8_t* y);
};

IntegerLoops ChooseIntegerLoops();

}  // namespace tensord::linalg
