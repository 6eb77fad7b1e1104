#include <utility>
#include <vector>

#include "kernels/families.h"
#include "kernels/nn/kernels.h"

namespace tensord {

std::vector<Kernel> NnKernels() {
  std::vector<Kernel> kernels;
  for (const auto group : {nn::ConvolutionKernels, nn::PoolKernels, nn::DilationKernels}) {
    for (Kernel& kernel : group()) kernels.push_back(std::move(kernel));
  }
  return kernels;
}

}  // namespace tensord
