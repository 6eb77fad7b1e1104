// The vector loops of Softmax.

#pragma once

#include <cstdint>

namespace tensord::reduce {

// In each, `y` may be `x`.
struct SoftmaxLoops {
  // The whole of Softmax, on rows that follow one another.
  void (*rows)(const float* x, int64_t rows, int64_t length, float* y);

  // Its three steps, for 16 or more elements of a long row. `exponentiate` writes exp(x - largest)
  // times a constant, which cancels later, and returns the sum of what it wrote.
  float (*largest)(const float* x, int64_t count);
  double (*exponentiate)(const float* x, int64_t count, float largest, float* y);
  void (*scale)(float* y, int64_t count, float factor);
};

SoftmaxLoops GetSoftmaxLoops();

}  // namespace tensord::reduce
