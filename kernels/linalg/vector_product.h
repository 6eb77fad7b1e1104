// Matrix products of the types that oneDNN lacks, on the calling thread. Integers wrap, so signed
// ones are passed as unsigned. No size may be zero.

#pragma once

#include <cstdint>

#include "kernels/linalg/product.h"

namespace tensord::linalg {

void VectorProduct(const Product<double>& product);
void VectorProduct(const Product<uint32_t>& product);
void VectorProduct(const Product<uint64_t>& product);

}  // namespace tensord::linalg
