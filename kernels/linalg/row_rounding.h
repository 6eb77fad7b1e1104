// The left operand of a product, rounded for the CPU's dot products of bfloat16.

#pragma once

#include <cstdint>
#include <span>

#include "kernels/linalg/product.h"

namespace tensord::linalg {

// Writes the pieces of `row` one after the other, and then fewer than 32 zeros, up to `length`
// pairs. Subnormals become zero, as they would in the product. Requires Units::bfloat16_dots.
void RoundRow(const float* row, std::span<const Piece> pieces, int64_t length, BFloat16Pair* pairs);

}  // namespace tensord::linalg
