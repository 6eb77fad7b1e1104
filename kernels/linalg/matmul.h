// Matrix products on the pool. They are cut into tiles by their sizes alone, so the result does not
// depend on the number of workers.

#pragma once

#include <cstdint>

#include "kernels/core/run_context.h"
#include "kernels/linalg/epilogue.h"
#include "kernels/linalg/product.h"

namespace tensord::linalg {

// A product for each index into `batch`, with results that follow one another.
struct BatchedProduct {
  Nanoseconds Cost(DType dtype) const;

  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  bool transpose_a = false;
  bool transpose_b = false;
  Shape batch;
  Dims a_strides;  // In elements, for each axis of `batch`. Zero where an operand is broadcast.
  Dims b_strides;
};

// Of a float32 product. The sizes may multiply to more than an integer holds.
Nanoseconds ProductCost(double rows, double columns, double depth);

absl::Status Multiply(const RunContext& context, const Product<float>& product,
                      const Epilogue& epilogue = {});

// The tensors are all float32, float64, int32 or int64. Only float32 takes an epilogue.
absl::Status Multiply(const RunContext& context, const BatchedProduct& product, const Tensor& a,
                      const Tensor& b, Tensor& y, const Epilogue& epilogue = {});

}  // namespace tensord::linalg
