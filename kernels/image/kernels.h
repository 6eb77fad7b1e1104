// The kernels of this family, by the file that declares them.

#pragma once

#include <vector>

#include "kernels/core/kernel.h"

namespace tensord::image {

std::vector<Kernel> CodecKernels();
std::vector<Kernel> ResizeKernels();
std::vector<Kernel> WarpKernels();
std::vector<Kernel> NonMaxSuppressionKernels();
Kernel CropAndResizeKernel();

}  // namespace tensord::image
