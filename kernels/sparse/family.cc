#include "kernels/sparse/family.h"

#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> SparseKernels() {
  std::vector<Kernel> kernels;
  sparse::AddSparseKernels(kernels);
  sparse::AddSparseSegmentKernels(kernels);
  sparse::AddRaggedKernels(kernels);
  sparse::AddRaggedTensorToTensor(kernels);
  return kernels;
}

}  // namespace tensord
