// Dense convolution as matrix products of patches. The forward pass reads them where they lie in
// the image; the gradients, and windows that are mostly padding, copy them a chunk at a time.

#include <algorithm>
#include <optional>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/matmul.h"
#include "kernels/linalg/packed_matrix.h"
#include "kernels/nn/convolution.h"
#include "kernels/nn/partial_sums.h"
#include "kernels/nn/patches.h"
#include "kernels/nn/window_rows.h"

namespace tensord::nn {
namespace {

using linalg::Multiply;

// The patches are made a chunk at a time: few enough to stay in cache, but enough to be worth
// reading the filter for.
struct Chunks {
  explicit Chunks(const Convolution& conv)
      : pixels(conv.window.batch * conv.window.output_pixels()),
        depth(conv.window.taps() * (conv.window.input_channels / conv.groups)),
        channels(conv.output_channels) {
    constexpr int64_t kCachedElements = 32 << 10;
    constexpr int64_t kMaxElements = 1 << 20;
    constexpr int64_t kWantedRows = 192;
    const int64_t length = std::max<int64_t>(depth, 1);
    rows =
        std::min({std::max(kCachedElements / length, kWantedRows), kMaxElements / length, pixels});
    rows = std::max<int64_t>(rows, 1);
    if (pixels > 0) rows = CeilDiv(pixels, CeilDiv(pixels, rows));
  }

  int64_t bytes() const { return rows * depth * static_cast<int64_t>(sizeof(float)); }

  Nanoseconds cost_per_pixel() const {
    return (linalg::ProductCost(rows, channels, depth) + CopyCost(2 * bytes())) / rows;
  }

  // Calls `visit(begin, end, patches)` on the chunks of pixels [first, last), on this thread.
  template <class Visitor>
  absl::Status ForEach(const RunContext& context, int64_t first, int64_t last,
                       const Visitor& visit) const {
    ASSIGN_OR_RETURN(const BufferPtr patches, context.Scratch(bytes()));
    for (int64_t begin = first; begin < last; begin += rows) {
      RETURN_IF_ERROR(visit(begin, std::min(last, begin + rows), patches->as<float>()));
      RETURN_IF_ERROR(context.Checkpoint());
    }
    return absl::OkStatus();
  }

  int64_t pixels;
  int64_t depth;
  int64_t channels;
  int64_t rows;
};

// A long filter over one channel, as in audio models, is summed tap by tap like a depthwise one.
// That rounds as TensorFlow.js does, which shows once a model takes the logarithm of a quiet band.
bool IsSignalFilter(const Convolution& conv) {
  return conv.window.input_channels == 1 && conv.output_channels == 1 && conv.window.taps() > 1 &&
         !conv.filter_is_packed;
}

// A single output channel would fill one lane of each vector. Copied patches are summed along
// theirs.
bool ReadsInPlace(const Convolution& conv) {
  return conv.groups > 1 || (conv.output_channels > 1 && WindowRows::Suits(conv.window));
}

Estimate EstimatePass(const Convolution& conv, Pass pass) {
  if (pass == Pass::kForward && IsSignalFilter(conv)) return kDepthwise.estimate(conv, pass);
  const Chunks chunks(conv);
  Estimate estimate = {.cost = static_cast<double>(chunks.pixels) * chunks.cost_per_pixel()};
  estimate.scratch_bytes_per_worker =
      linalg::ProductScratchBytes(chunks.rows + chunks.depth, chunks.channels + chunks.depth,
                                  chunks.rows + chunks.depth + chunks.channels);
  if (conv.window.is_pointwise()) return estimate;
  if (pass == Pass::kForward && ReadsInPlace(conv)) {
    estimate.scratch_bytes = WindowRows::PaddedBytes(conv.window, sizeof(float));
    return estimate;
  }
  estimate.scratch_bytes_per_worker += chunks.bytes();
  if (pass == Pass::kFilterGradient) estimate.scratch_bytes = kPartialSumsBytes;
  if (pass == Pass::kInputGradient) {
    estimate.cost += CopyCost(conv.window.InputShape(conv.window.input_channels).num_elements());
  }
  return estimate;
}

absl::Status Forward(const RunContext& context, const Convolution& conv, const Tensor& x,
                     const Tensor& filter, const linalg::Epilogue& epilogue, Tensor& y) {
  if (IsSignalFilter(conv)) return kDepthwise.forward(context, conv, x, filter, epilogue, y);
  const Chunks chunks(conv);
  const int64_t channels = conv.window.input_channels;
  const std::optional<linalg::PackedMatrix> packed =
      conv.filter_is_packed ? std::optional(linalg::PackedMatrix(filter)) : std::nullopt;
  linalg::Product<float> whole = {.rows = chunks.pixels,
                                  .columns = chunks.channels / conv.groups,
                                  .depth = chunks.depth,
                                  .a = {x.data<float>(), channels},
                                  .b = {filter.data<float>(), chunks.channels},
                                  .y = y.mutable_data<float>(),
                                  .y_stride = chunks.channels,
                                  .packed_b = packed ? &*packed : nullptr};
  const auto origin_of = [&](int64_t group) {
    const int64_t column = group * whole.columns;
    return linalg::Origin{group * (channels / conv.groups), column, group, 0, column};
  };
  if (conv.window.is_pointwise())
    return MultiplyEach(context, whole, conv.groups, origin_of, epilogue);
  whole.a.stride = chunks.depth;
  if (ReadsInPlace(conv)) {
    ASSIGN_OR_RETURN(const Tensor padded, WindowRows::Pad(context, conv.window, x));
    const WindowRows rows(conv.window, channels, channels / conv.groups);
    whole.a.data = padded.data<float>();
    whole.scattered_a = &rows;
    return MultiplyEach(context, whole, conv.groups, origin_of, epilogue);
  }

  const auto convolve = [&](int64_t begin, int64_t end, float* patches) {
    GatherPatches(conv.window, x.data<float>(), PatchRows::Whole(conv.window, begin, end), 0.0F,
                  context.environment().cancellation, patches);
    linalg::Product<float> product = whole;
    product.rows = end - begin;
    product.a.data = patches;
    product.y += begin * chunks.channels;
    return Multiply(context, product, epilogue.From(begin));
  };
  return context.ParallelFor(
      CeilDiv(chunks.pixels, chunks.rows), chunks.rows * chunks.cost_per_pixel(),
      [&](int64_t begin, int64_t end) {
        return chunks.ForEach(context, begin * chunks.rows,
                              std::min(chunks.pixels, end * chunks.rows), convolve);
      });
}

absl::Status InputGradient(const RunContext& context, const Convolution& conv, const Tensor& dy,
                           const Tensor& filter, Tensor& dx) {
  const Chunks chunks(conv);
  const auto multiply = [&](int64_t begin, int64_t end, float* patches) {
    return Multiply(context, {.rows = end - begin,
                              .columns = chunks.depth,
                              .depth = chunks.channels,
                              .a = {dy.data<float>() + begin * chunks.channels, chunks.channels},
                              .b = {filter.data<float>(), chunks.channels, /*transposed=*/true},
                              .y = patches,
                              .y_stride = chunks.depth});
  };
  if (conv.window.is_pointwise()) return multiply(0, chunks.pixels, dx.mutable_data<float>());

  const auto scatter = [&](int64_t begin, int64_t end, float* patches) {
    RETURN_IF_ERROR(multiply(begin, end, patches));
    AddPatches(conv.window, patches, PatchRows::Whole(conv.window, begin, end),
               context.environment().cancellation, dx.mutable_data<float>());
    return absl::OkStatus();
  };
  // The windows of one image overlap, so groups of whole images are what is shared out.
  const int64_t group =
      std::max<int64_t>(chunks.rows / conv.window.output_pixels(), 1) * conv.window.output_pixels();
  RETURN_IF_ERROR(context.Zero(dx.mutable_data(), dx.bytes()));
  return context.ParallelFor(
      CeilDiv(chunks.pixels, group), group * chunks.cost_per_pixel(),
      [&](int64_t begin, int64_t end) {
        for (int64_t first = begin * group; first < end * group; first += group) {
          RETURN_IF_ERROR(
              chunks.ForEach(context, first, std::min(chunks.pixels, first + group), scatter));
        }
        return absl::OkStatus();
      });
}

absl::Status FilterGradient(const RunContext& context, const Convolution& conv, const Tensor& x,
                            const Tensor& dy, Tensor& dfilter) {
  const Chunks chunks(conv);
  const auto multiply = [&](int64_t begin, int64_t end, const float* patches, float* sums,
                            bool accumulate) {
    return Multiply(context, {.rows = chunks.depth,
                              .columns = chunks.channels,
                              .depth = end - begin,
                              .a = {patches, chunks.depth, /*transposed=*/true},
                              .b = {dy.data<float>() + begin * chunks.channels, chunks.channels},
                              .y = sums,
                              .y_stride = chunks.channels,
                              .accumulate = accumulate});
  };
  if (conv.window.is_pointwise()) {
    return multiply(0, chunks.pixels, x.data<float>(), dfilter.mutable_data<float>(), false);
  }

  const auto add_pixels = [&](int64_t first, int64_t last, float* sums) {
    return chunks.ForEach(context, first, last, [&](int64_t begin, int64_t end, float* patches) {
      GatherPatches(conv.window, x.data<float>(), PatchRows::Whole(conv.window, begin, end), 0.0F,
                    context.environment().cancellation, patches);
      return multiply(begin, end, patches, sums, true);
    });
  };
  return SumInParts(context, chunks.pixels, chunks.cost_per_pixel(),
                    dfilter.mutable_values<float>(), add_pixels);
}

}  // namespace

const ConvolutionMethod kDense = {EstimatePass, Forward, InputGradient, FilterGradient};

}  // namespace tensord::nn
