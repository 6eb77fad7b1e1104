// The vector loops of the FFT. They transform a strip of lines at once, one line in each lane.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/core/dtype.h"
#include "kernels/signal/roots.h"

namespace tensord::signal {

inline constexpr int64_t kMaxStripLines = 16;

// The most lines in a strip on this processor.
int64_t StripLines();

// Element i of line l is at i * element + l * line. One of the two is 1.
struct LineStrides {
  int64_t element;
  int64_t line;
};

struct Strip {
  const Complex64* x;
  LineStrides x_strides;
  Complex64* y;  // May be `x`.
  LineStrides y_strides;
  int64_t lines;

  int64_t length;          // Has no prime factor above 7.
  const Complex64* roots;  // `length` of them, in `direction`.
  Direction direction;

  // Result i of line l is multiplied by `scale` and, unless they are null, by element_factors[i]
  // and line_factors[i * StripLines() + l].
  float scale = 1;
  const Complex64* element_factors = nullptr;
  const Complex64* line_factors = nullptr;
};

constexpr int64_t StripScratchBytes(int64_t length) {
  return 2 * length * kMaxStripLines * int64_t{sizeof(Complex64)};
}

// `scratch` is aligned for vectors.
void TransformStrip(const Strip& strip, std::byte* scratch);

}  // namespace tensord::signal
