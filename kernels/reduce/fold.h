// The vector loops of reductions. They work on one block at a time, on the calling thread.

#pragma once

#include <cstdint>

#include "kernels/core/dtype.h"

namespace tensord::reduce {

enum class Reduction : uint8_t { kSum, kMean, kProd, kMax, kMin };

// Matrices that follow one another in memory, each to be folded into one row.
struct Block {
  int64_t matrices;
  int64_t rows;
  int64_t columns;
  int64_t row_stride;  // The same as `columns` if there are several matrices.
};

// One reduction of one dtype, with the types erased.
struct Folder {
  // Writes matrices * columns partial results.
  using Fold = void (*)(const void* x, const Block& block, void* partials);

  int64_t element_bytes;
  int64_t partial_bytes;
  Fold fold_elements;
  Fold fold_partials;

  // Turns `count` partial results, each of `folded` elements, into elements.
  void (*finish)(const void* partials, int64_t count, int64_t folded, void* y);
};

// Requires float32 or float64; or, except for kMean, int32 or int64; or bool for kMax and kMin.
Folder GetFolder(Reduction reduction, DType dtype);

}  // namespace tensord::reduce
