// Each source file of the family adds its kernels to the list.

#pragma once

#include <vector>

#include "kernels/core/kernel.h"

namespace tensord::sparse {

void AddSparseKernels(std::vector<Kernel>& kernels);
void AddSparseSegmentKernels(std::vector<Kernel>& kernels);
void AddRaggedKernels(std::vector<Kernel>& kernels);
void AddRaggedTensorToTensor(std::vector<Kernel>& kernels);

}  // namespace tensord::sparse
