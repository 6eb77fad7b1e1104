// The second operand of a product, as a caller gives it or as it was packed when a model loaded.

#pragma once

#include "kernels/core/kernel.h"
#include "kernels/core/shape_rule.h"

namespace tensord::linalg {

// Packs `b`, whose last axis holds the columns of `count` matrices side by side and whose other
// axes are their depth; or a matrix that is `transposed`.
const Kernel& PackKernel();

inline constexpr std::string_view kPackedFrom = "packedFrom";

// A product that takes PackKernel's result as its second input, and that input's former shape as
// the attribute `packedFrom`. It trusts the two to agree, so no caller may reach it by name.
Kernel TakingPacked(Kernel product);

// For the plan and the shape rule of a product, whether it takes packed weights or not.
bool IsPacked(const Attrs& attrs);
TensorSpec WeightsSpec(const CallSpec& call);
Sizes WeightsDims(const SymbolicCall& call);

}  // namespace tensord::linalg
