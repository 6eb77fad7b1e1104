#pragma once

#include "kernels/core/kernel.h"

namespace tensord::linalg {

Kernel BatchMatMul();
Kernel FusedMatMul();
Kernel MatMulInteger();
Kernel AddQuantized();
Kernel Einsum();
Kernel Gelu();
Kernel Attention();

}  // namespace tensord::linalg
