#pragma once

#include <cstdint>

#include "kernels/index/indices.h"

namespace tensord::index {

// Adds `columns` numbers from each of the `members` rows of x, which are `width` apart, to `sums`.
// `upcoming` are the rows to fetch meanwhile.
void AddFloatRows(const float* x, int64_t width, Indices members, Indices upcoming, int64_t columns,
                  double* sums);

}  // namespace tensord::index
