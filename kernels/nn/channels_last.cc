#include "kernels/nn/channels_last.h"

#include <algorithm>
#include <numeric>

#include "kernels/core/status_macros.h"
#include "kernels/layout/strided_copy.h"

namespace tensord::nn {
namespace {

// The permutation that keeps the batch first, and moves `count` axes from behind it to the end.
Dims Rotation(int rank, int count) {
  Dims perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + 1, perm.begin() + 1 + count, perm.end());
  return perm;
}

}  // namespace

absl::StatusOr<Tensor> ChannelsLast(const RunContext& context, const Window& window,
                                    const Tensor& images) {
  if (!window.channels_first) return images;
  return layout::Transposed(context, images, Rotation(images.rank(), 1));
}

absl::Status WriteChannelsLast(const RunContext& context, const Window& window, Tensor& images,
                               absl::FunctionRef<absl::Status(Tensor&)> write) {
  if (!window.channels_first) return write(images);
  const TensorSpec spec = {images.dtype(),
                           layout::Permuted(images.shape(), Rotation(images.rank(), 1))};
  ASSIGN_OR_RETURN(Tensor written, context.Temporary(spec));
  RETURN_IF_ERROR(write(written));
  return layout::Transposition(spec, Rotation(images.rank(), window.spatial_rank))
      .Run(context, written.data(), images.mutable_data());
}

int64_t ChannelsLastBytes(const Window& window, int64_t output_channels) {
  if (!window.channels_first) return 0;
  const int64_t elements = SaturatingAdd(window.InputShape(window.input_channels).num_elements(),
                                         window.OutputShape(output_channels).num_elements());
  return SaturatingMul(elements, sizeof(float));
}

}  // namespace tensord::nn
