// Depthwise convolution. A channel multiplier is dealt with by repeating the input's channels.

#include <numeric>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/rearrange.h"
#include "kernels/nn/convolution.h"
#include "kernels/nn/fold.h"
#include "kernels/nn/partial_sums.h"
#include "kernels/nn/scatter.h"

namespace tensord::nn {
namespace {

absl::StatusOr<Tensor> RepeatChannels(const RunContext& context, const Convolution& conv,
                                      const Tensor& x) {
  const int64_t multiplier = conv.output_channels / conv.window.input_channels;
  if (multiplier == 1) return x;
  return linalg::Rearranged(context, x, {x.num_elements(), multiplier}, {1, 0});
}

Estimate EstimatePass(const Convolution& conv, Pass pass) {
  const Window& window = conv.window;
  const TensorSpec repeated = {DType::kFloat32, window.InputShape(conv.output_channels)};
  const int64_t scratch = conv.output_channels == window.input_channels ? 0 : repeated.bytes();
  const auto cost = pass == Pass::kForward ? FoldCost : ScatterCost;
  return {.cost = cost(window, conv.output_channels) + CopyCost(scratch),
          .scratch_bytes =
              SaturatingAdd(scratch, pass == Pass::kFilterGradient ? kPartialSumsBytes : 0)};
}

absl::Status Forward(const RunContext& context, const Convolution& conv, const Tensor& x,
                     const Tensor& filter, const linalg::Epilogue& epilogue, Tensor& y) {
  ASSIGN_OR_RETURN(const Tensor repeated, RepeatChannels(context, conv, x));
  return WeightedSums(context, conv.window, conv.output_channels, repeated.data<float>(),
                      filter.data<float>(), epilogue, y.mutable_data<float>());
}

absl::Status InputGradient(const RunContext& context, const Convolution& conv, const Tensor& dy,
                           const Tensor& filter, Tensor& dx) {
  const int64_t multiplier = conv.output_channels / conv.window.input_channels;
  Tensor repeated = dx;
  if (multiplier > 1) {
    ASSIGN_OR_RETURN(repeated, context.Temporary({dx.dtype(), {dx.num_elements(), multiplier}}));
  }
  RETURN_IF_ERROR(WeightedSumsInputGradient(context, conv.window, conv.output_channels,
                                            dy.data<float>(), filter.data<float>(),
                                            repeated.mutable_data<float>()));
  if (multiplier == 1) return absl::OkStatus();
  const float* terms = repeated.data<float>();
  float* sums = dx.mutable_data<float>();
  return context.ParallelFor(dx.num_elements(), multiplier, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      sums[i] = std::accumulate(terms + i * multiplier, terms + (i + 1) * multiplier, 0.0F);
    }
  });
}

absl::Status FilterGradient(const RunContext& context, const Convolution& conv, const Tensor& x,
                            const Tensor& dy, Tensor& dfilter) {
  ASSIGN_OR_RETURN(const Tensor repeated, RepeatChannels(context, conv, x));
  return WeightedSumsFilterGradient(context, conv.window, conv.output_channels,
                                    repeated.data<float>(), dy.data<float>(),
                                    dfilter.mutable_data<float>());
}

}  // namespace

const ConvolutionMethod kDepthwise = {EstimatePass, Forward, InputGradient, FilterGradient};

}  // namespace tensord::nn
