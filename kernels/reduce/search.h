// Vector loops that look for the positions of extreme elements. The first of equals wins, and NaN
// wins only where there is nothing else.

#pragma once

#include <cstdint>

#include "kernels/core/dtype.h"
#include "kernels/reduce/axis.h"

namespace tensord::reduce {

// The untyped pointers are to elements. A search over [begin, end) starts afresh if `begin` is 0,
// and otherwise goes on from `best` and `positions`.
struct SearchLoops {
  // Searches rows [begin, end) of each column of a matrix.
  void (*columns)(const void* x, int64_t begin, int64_t end, int64_t columns, int64_t stride,
                  void* best, int32_t* positions);

  // Searches each of some whole lines that follow one another.
  void (*lines)(const void* x, int64_t lines, int64_t length, int32_t* positions);

  // Searches a part of one line. Requires end >= 16.
  void (*line)(const void* x, int64_t begin, int64_t end, void* best, int32_t* position);

  // Lists the positions in [begin, end) of what is above `limit` or NaN, and returns their count.
  int64_t (*find_above)(const void* x, int64_t begin, int64_t end, const void* limit,
                        int32_t* positions);
};

// Requires float32, float64, int32 or int64.
SearchLoops GetSearchLoops(Extreme extreme, DType dtype);

}  // namespace tensord::reduce
