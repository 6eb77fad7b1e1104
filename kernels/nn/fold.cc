#include "kernels/nn/fold.h"

#include "kernels/nn/fold_loops.h"

namespace tensord::nn {
namespace {

Nanoseconds CostPerPixel(const Window& window, int64_t channels) {
  const auto taps = static_cast<double>(window.max_taps_inside());
  // With strides, fetching the input can take longer than folding it.
  const double pixels_read = std::min(taps, static_cast<double>(window.height().stride) *
                                                static_cast<double>(window.width().stride));
  return (2 + taps) * (0.5 + 0.04 * static_cast<double>(channels)) +
         pixels_read * CopyCost(channels * sizeof(float)) / 4;
}

absl::Status Fold(const RunContext& context, const Window& window, FoldKind kind, int64_t channels,
                  FoldJob job, const linalg::Epilogue& epilogue = {}) {
  job.channels = channels;
  job.filter_channels = job.filter != nullptr ? channels : 0;
  job.cancellation = &context.environment().cancellation;
  job.steps = window.steps();
  job.steps.next_window *= channels;
  const int direction = job.backwards ? -1 : 1;
  for (int64_t& step : job.steps.source) step *= direction * channels;
  for (int64_t& step : job.steps.tap) step *= direction * job.filter_channels;

  const FoldLoop loop = ChooseFoldLoop(kind, channels);
  const auto fold_pixels = [&](int64_t begin, int64_t end) {
    window.ForEachRun(begin, end, [&](const Run& run) {
      loop(job, run);
      if (epilogue.does_nothing()) return;
      auto* y = static_cast<float*>(job.y);
      epilogue.Apply(y + run.pixel * channels, channels, {run.pixel, run.length, 0, channels}, y,
                     channels);
    });
    return context.Checkpoint();
  };
  return context.ParallelFor(window.batch * window.output_pixels(), CostPerPixel(window, channels),
                             fold_pixels);
}

}  // namespace

Nanoseconds FoldCost(const Window& window, int64_t channels) {
  return static_cast<double>(window.batch * window.output_pixels()) *
         CostPerPixel(window, channels);
}

absl::Status WeightedSums(const RunContext& context, const Window& window, int64_t channels,
                          const float* x, const float* filter, const linalg::Epilogue& epilogue,
                          float* y) {
  FoldJob job = {.x = x, .filter = filter, .y = y};
  if (!epilogue.is_light() || epilogue.residual.data != nullptr || epilogue.bias.stride != 0) {
    return Fold(context, window, FoldKind::kWeightedSum, channels, job, epilogue);
  }
  job.bias = epilogue.bias.data;
  job.activation = epilogue.activation;
  return Fold(context, window, FoldKind::kWeightedSum, channels, job);
}

absl::Status Means(const RunContext& context, const Window& window, const float* x, float if_empty,
                   float* y) {
  return Fold(context, window, FoldKind::kMean, window.input_channels,
              {.x = x, .y = y, .if_empty = if_empty});
}

absl::Status Maxima(const RunContext& context, const Window& window, const float* x, float* y) {
  return Fold(context, window, FoldKind::kMaximum, window.input_channels, {.x = x, .y = y});
}

absl::Status FindLargest(const RunContext& context, const Window& window, const Search& search) {
  const bool integers = search.x.dtype() == DType::kInt32;
  return Fold(context, window, integers ? FoldKind::kLargestInt : FoldKind::kLargestFloat,
              window.input_channels,
              {.x = search.x.data(),
               .filter = search.filter != nullptr ? search.filter->data() : nullptr,
               .y = search.values,
               .places = search.places,
               .locate_in_filter = search.locate_in_filter,
               .backwards = !search.last_of_equals});
}

}  // namespace tensord::nn
