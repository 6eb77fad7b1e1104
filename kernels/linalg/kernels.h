#pragma once

#include "kernels/core/kernel.h"

namespace tensord::linalg {

Kernel BatchMatMul();
Kernel FusedMatMul();
Kernel Einsum();

}  // namespace tensord::linalg
