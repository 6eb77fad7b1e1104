#pragma once

#include <vector>

#include "kernels/core/kernel.h"

namespace tensord::nn {

std::vector<Kernel> ConvolutionKernels();
std::vector<Kernel> PoolKernels();
std::vector<Kernel> DilationKernels();

}  // namespace tensord::nn
