#include "kernels/index/family.h"

#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> IndexKernels() {
  std::vector<Kernel> kernels;
  index::AddGatherKernels(kernels);
  index::AddScatterKernels(kernels);
  index::AddHistogramKernels(kernels);
  index::AddSearchSorted(kernels);
  index::AddUnique(kernels);
  return kernels;
}

}  // namespace tensord
