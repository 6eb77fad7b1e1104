// Each family lists its kernels in its family.cc.

#pragma once

#include <vector>

#include "kernels/core/kernel.h"

namespace tensord {

std::vector<Kernel> ElementwiseKernels();
std::vector<Kernel> ReduceKernels();
std::vector<Kernel> LayoutKernels();
std::vector<Kernel> IndexKernels();
std::vector<Kernel> LinalgKernels();
std::vector<Kernel> NnKernels();
std::vector<Kernel> ImageKernels();
std::vector<Kernel> SignalKernels();
std::vector<Kernel> SparseKernels();
std::vector<Kernel> TextKernels();

}  // namespace tensord
