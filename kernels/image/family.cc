#include <vector>

#include "kernels/families.h"
#include "kernels/image/kernels.h"

namespace tensord {

std::vector<Kernel> ImageKernels() {
  std::vector<Kernel> kernels = {image::CropAndResizeKernel()};
  for (const auto& group :
       {image::ResizeKernels(), image::WarpKernels(), image::NonMaxSuppressionKernels()}) {
    kernels.insert(kernels.end(), group.begin(), group.end());
  }
  return kernels;
}

}  // namespace tensord
