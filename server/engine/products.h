// What graph rewrites know of convolutions and matrix products.

#pragma once

#include <string_view>

#include "kernels/core/kernel_call.h"

namespace tensord {

// A kernel whose first two inputs are the data and the weights.
struct ProductKind {
  std::string_view plain;
  std::string_view fused;  // The same with a bias and an activation.
  bool is_convolution;
};

// Null unless `call` is such a product, with channels last and no activation.
const ProductKind* LinearProductKind(const KernelCall& call);

// Whether `shape` has one element, or one for each of `channels` along its last axis.
bool IsPerChannel(const Shape& shape, int64_t channels);

}  // namespace tensord
