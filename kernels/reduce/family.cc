#include <vector>

#include "kernels/families.h"
#include "kernels/reduce/kernels.h"

namespace tensord {

std::vector<Kernel> ReduceKernels() {
  std::vector<Kernel> kernels = {reduce::TopKKernel(), reduce::SoftmaxKernel(),
                                 reduce::BatchNormKernel(), reduce::MultinomialKernel()};
  for (const auto& group : {reduce::ReductionKernels(), reduce::ArgExtremeKernels(),
                            reduce::ScanKernels(), reduce::LocalResponseKernels()}) {
    kernels.insert(kernels.end(), group.begin(), group.end());
  }
  return kernels;
}

}  // namespace tensord
