// Tensors and statuses in tests.

#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "gtest/gtest.h"
#include "kernels/core/tensor.h"

namespace tensord::testing {

[[noreturn]] void AbortWith(const absl::Status& status);

// The value. An error ends the test program.
template <class T>
T ValueOf(absl::StatusOr<T> result) {
  if (!result.ok()) AbortWith(result.status());
  return *std::move(result);
}

::testing::AssertionResult IsOk(const absl::Status& status);

// Whether `status` has that code, and `text` in its message.
::testing::AssertionResult IsError(const absl::Status& status, absl::StatusCode code,
                                   std::string_view text);

// See ParseTensor.
Tensor Literal(std::string_view text);

// Uniform in [low, high), converted as by Cast; bools are half true; strings are short.
Tensor RandomTensor(const TensorSpec& spec, uint64_t seed, double low = -1, double high = 1);

// Whether the specs are equal and each element is within `tolerance * max(1, |expected|)`. NaN
// matches NaN. With no tolerance, the signs of zeros must agree too.
::testing::AssertionResult TensorsMatch(const Tensor& actual, const Tensor& expected,
                                        double tolerance = 0);

}  // namespace tensord::testing
