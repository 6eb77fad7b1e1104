#include "kernels/nn/scatter.h"

#include <algorithm>
#include <limits>
#include <string>

#include "kernels/core/status_macros.h"
#include "kernels/nn/partial_sums.h"

namespace tensord::nn {
namespace {

Nanoseconds CostPerPixel(const Window& window, int64_t channels) {
  const auto taps = static_cast<double>(window.max_taps_inside());
  return (1 + taps) * (2 + 0.2 * static_cast<double>(channels));
}

void AddProducts(const float* __restrict a, const float* __restrict b, int64_t count,
                 float* __restrict sums) {
  for (int64_t i = 0; i < count; ++i) sums[i] += a[i] * b[i];
}

// Calls `visit(pixel, source, tap)` for the taps of output pixels [first, last), on this thread.
template <class Visitor>
absl::Status VisitTaps(const RunContext& context, const Window& window, int64_t channels,
                       int64_t first, int64_t last, const Visitor& visit) {
  return context.SerialFor(
      last - first, CostPerPixel(window, channels), [&](int64_t begin, int64_t end) {
        window.ForEachTap(first + begin, first + end, context.environment().cancellation, visit);
        return context.Checkpoint();
      });
}

// Zeroes `dx` and visits all taps. The windows of one image overlap, so images are what is shared
// out.
template <class Visitor>
absl::Status ScatterToInput(const RunContext& context, const Window& window, int64_t channels,
                            float* dx, const Visitor& visit) {
  const int64_t pixels = window.output_pixels();
  RETURN_IF_ERROR(
      context.Zero(dx, window.batch * window.input_pixels() * channels * sizeof(float)));
  const Nanoseconds cost = static_cast<double>(pixels) * CostPerPixel(window, channels);
  return context.ParallelFor(window.batch, cost, [&](int64_t begin, int64_t end) {
    return VisitTaps(context, window, channels, begin * pixels, end * pixels, visit);
  });
}

}  // namespace

Nanoseconds ScatterCost(const Window& window, int64_t channels) {
  const double input = static_cast<double>(window.batch * window.input_pixels()) *
                       static_cast<double>(channels) * CopyCost(sizeof(float));
  return input + static_cast<double>(window.batch * window.output_pixels()) *
                     CostPerPixel(window, channels);
}

absl::Status WeightedSumsInputGradient(const RunContext& context, const Window& window,
                                       int64_t channels, const float* dy, const float* filter,
                                       float* dx) {
  return ScatterToInput(context, window, channels, dx,
                        [=](int64_t pixel, int64_t source, int64_t tap) {
                          AddProducts(dy + pixel * channels, filter + tap * channels, channels,
                                      dx + source * channels);
                        });
}

absl::Status WeightedSumsFilterGradient(const RunContext& context, const Window& window,
                                        int64_t channels, const float* x, const float* dy,
                                        float* dfilter) {
  const auto add_pixels = [&](int64_t begin, int64_t end, float* sums) {
    return VisitTaps(context, window, channels, begin, end,
                     [=](int64_t pixel, int64_t source, int64_t tap) {
                       AddProducts(dy + pixel * channels, x + source * channels, channels,
                                   sums + tap * channels);
                     });
  };
  return SumInParts(context, window.batch * window.output_pixels(), CostPerPixel(window, channels),
                    {dfilter, static_cast<size_t>(window.taps() * channels)}, add_pixels);
}

absl::Status MeansGradient(const RunContext& context, const Window& window, const float* dy,
                           float* dx) {
  const int64_t channels = window.input_channels;
  const float share = 1 / static_cast<float>(window.taps());
  return ScatterToInput(context, window, channels, dx, [=](int64_t pixel, int64_t source, int64_t) {
    const float* __restrict from = dy + pixel * channels;
    float* __restrict to = dx + source * channels;
    for (int64_t i = 0; i < channels; ++i) to[i] += from[i] * share;
  });
}

absl::Status LargestGradient(const RunContext& context, const Window& window, Search search,
                             const Tensor& dy, Tensor& gradient) {
  RETURN_IF_ERROR(context.Zero(gradient.mutable_data(), gradient.bytes()));
  if (dy.num_elements() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(Tensor places, context.Temporary({DType::kInt32, dy.shape()}));
  search.places = places.mutable_data<int32_t>();
  RETURN_IF_ERROR(FindLargest(context, window, search));

  // Images have places of their own in x, but share those in the filter.
  constexpr Nanoseconds kCost = 1;
  const int64_t groups = search.locate_in_filter ? 1 : window.batch;
  const int64_t length = dy.num_elements() / groups;
  float* sums = gradient.mutable_data<float>();
  return context.ParallelFor(groups, kCost * length, [&](int64_t first, int64_t last) {
    const int32_t* place = search.places + first * length;
    const float* value = dy.data<float>() + first * length;
    return context.SerialFor((last - first) * length, kCost, [=](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        if (place[i] >= 0) sums[place[i]] += value[i];
      }
    });
  });
}

absl::Status CheckPlacesFit(std::string_view name, const TensorSpec& spec) {
  constexpr int64_t kMax = std::numeric_limits<int32_t>::max();
  if (spec.num_elements() <= kMax) return absl::OkStatus();
  return InvalidArgument("%s may have at most %d elements, got %s", name, kMax, spec);
}

}  // namespace tensord::nn
