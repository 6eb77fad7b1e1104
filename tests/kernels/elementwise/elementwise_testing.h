#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "tests/support/kernel_testing.h"

namespace tensord::testing {

const KernelTester& Elementwise();

// Runs `body` once with each SIMD target that this machine has, and with the scalar baseline.
void ForEachSimdTarget(const std::function<void()>& body);

// Runs `body` with the baseline, whose loops are the operations' scalar definitions.
void OnBaseline(const std::function<void()>& body);

// Values from the whole range of a numeric type. It starts with special ones, ordered so that
// operands 0 and 1 together hold every pair of them.
Tensor HardValues(DType dtype, int64_t count, int operand);

// The first `count` elements of a vector.
Tensor Prefix(const Tensor& vector, int64_t count);

// `tensor` broadcast to `shape`, by working out each element's index.
Tensor BroadcastNaively(const Tensor& tensor, const Shape& shape);

struct UlpError {
  double ulp = 0;  // Infinite for a wrong NaN, infinity or sign of zero.
  int64_t index = 0;
};

// The largest distance of float32 or float64 elements from `exact`, which is float64.
UlpError WorstError(const Tensor& actual, const Tensor& exact);

}  // namespace tensord::testing
