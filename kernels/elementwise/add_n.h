#pragma once

#include "kernels/core/kernel.h"

namespace tensord::elementwise {

Kernel AddNKernel();

}  // namespace tensord::elementwise
