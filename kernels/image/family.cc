#include <utility>
#include <vector>

#include "kernels/core/shape_rule.h"
#include "kernels/families.h"
#include "kernels/image/kernels.h"

namespace tensord {

std::vector<Kernel> ImageKernels() {
  std::vector<Kernel> kernels = {image::CropAndResizeKernel()};
  for (const auto& group : {image::CodecKernels(), image::ResizeKernels(), image::WarpKernels(),
                            image::NonMaxSuppressionKernels()}) {
    kernels.insert(kernels.end(), group.begin(), group.end());
  }
  const auto selected = [](const SymbolicCall&) {
    return Inferred::One({DType::kInt32, {Size::Unknown()}});
  };
  return WithShapeRules(
      std::move(kernels),
      {{{"NonMaxSuppressionV3"}, selected, {"maxOutputSize", "iouThreshold", "scoreThreshold"}}});
}

}  // namespace tensord
