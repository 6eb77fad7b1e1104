// Window operations as plain loops over every tap, for float32 channels-last images.

#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/core/tensor.h"
#include "tests/support/kernel_testing.h"

namespace tensord::testing {

const KernelTester& NnTester();

// Each list has an entry for each of the two or three spatial axes.
struct Geometry {
  Shape InputShape(int64_t channels) const;
  Shape OutputShape(int64_t channels) const;
  Shape FilterShape(const Dims& channels) const;

  // "strides=... pad=...", and the dilations if there are any.
  std::string Arguments() const;

  int64_t batch;
  Dims input;
  Dims window;
  Dims strides;
  Dims pad_before;
  Dims pad_after;
  Dims dilations = {};
};

// The result, and the gradients for `dy`.
struct Passes {
  Tensor y;
  Tensor dx;
  Tensor dfilter;
};

Passes NaiveConvolution(const Geometry& geometry, bool depthwise, const Tensor& x,
                        const Tensor& filter, const Tensor& dy);
Passes NaiveAverage(const Geometry& geometry, const Tensor& x, const Tensor& dy);

// The largest of x + filter.
Passes NaiveLargest(const Geometry& geometry, const Tensor& x, const Tensor& filter,
                    const Tensor& dy, bool last_of_equals);

Tensor Zeros(const Shape& shape);

// Expects the kernel's result to be close to `expected`, and the same on one worker and several.
void ExpectComputes(std::string_view kernel, const std::string& arguments,
                    const NamedTensors& inputs, const Tensor& expected);

}  // namespace tensord::testing
