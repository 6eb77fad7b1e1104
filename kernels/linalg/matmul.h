// Matrix products on the pool. The result does not depend on the number of workers.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/core/run_context.h"
#include "kernels/linalg/epilogue.h"
#include "kernels/linalg/product.h"

namespace tensord::linalg {

// Where one of several products of equal sizes lies, counted from the first.
struct Origin {
  int64_t a = 0;  // In elements.
  int64_t b = 0;
  int64_t packed_index = 0;
  int64_t row = 0;  // In y, and for the epilogue.
  int64_t column = 0;
};

// A product for each index into `batch`, with results that follow one another.
struct BatchedProduct {
  Nanoseconds Cost(DType dtype) const;
  double operations() const { return 2.0 * batch.num_elements() * rows * columns * depth; }
  int64_t scratch_bytes_per_worker() const;
  Origin OriginOf(int64_t index) const;

  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
  bool transpose_a = false;
  bool transpose_b = false;
  bool b_is_packed = false;  // It is then one matrix, as PackedMatrix::Pack writes it.
  Shape batch;
  Dims a_strides;  // In elements, for each axis of `batch`. Zero where an operand is broadcast.
  Dims b_strides;
};

// Of a float32 product. The sizes may multiply to more than an integer holds.
Nanoseconds ProductCost(double rows, double columns, double depth);

// What each worker takes from the context for a product, at most.
int64_t ProductScratchBytes(double rows, double columns, double depth);

// For float.
template <class T>
absl::Status MultiplyEach(const RunContext& context, const Product<T>& first, int64_t count,
                          absl::FunctionRef<Origin(int64_t)> origin_of,
                          const Epilogue& epilogue = {});

absl::Status Multiply(const RunContext& context, const Product<float>& product,
                      const Epilogue& epilogue = {});

// Computes `product.columns` columns of a wider product from `first_column` on, which is the first
// of a panel. Calls `finish` on each tile while that is in the cache.
absl::Status MultiplyColumns(const RunContext& context, const Product<float>& product,
                             int64_t first_column, absl::FunctionRef<void(const Tile&)> finish);

// The tensors are all float32, float64, int32 or int64. Only float32 takes an epilogue.
absl::Status Multiply(const RunContext& context, const BatchedProduct& product, const Tensor& a,
                      const Tensor& b, Tensor& y, const Epilogue& epilogue = {});

}  // namespace tensord::linalg
