#pragma once

#include "kernels/core/kernel.h"

namespace tensord::linalg {

inline constexpr DTypeSet kByteTypes = {DType::kInt8, DType::kUint8};

Kernel BatchMatMul();
Kernel FusedMatMul();
Kernel MatMulInteger();
Kernel AddQuantized();
Kernel Einsum();
Kernel Gelu();
Kernel Attention();

}  // namespace tensord::linalg
