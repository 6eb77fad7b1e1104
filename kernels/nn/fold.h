// Window operations that treat each channel by itself. All run in parallel, on channels-last images
// with `channels` channels and, where there is one, a filter of [taps, channels].

#pragma once

#include <cstdint>

#include "kernels/core/run_context.h"
#include "kernels/linalg/epilogue.h"
#include "kernels/nn/window.h"

namespace tensord::nn {

// Of any of these, for the whole batch.
Nanoseconds FoldCost(const Window& window, int64_t channels);

absl::Status WeightedSums(const RunContext& context, const Window& window, int64_t channels,
                          const float* x, const float* filter, const linalg::Epilogue& epilogue,
                          float* y);

// Over the taps inside the input, summed in float64. With no such tap it is `if_empty`.
absl::Status Means(const RunContext& context, const Window& window, const float* x, float if_empty,
                   float* y);

// Skips NaN. With nothing left it is -inf.
absl::Status Maxima(const RunContext& context, const Window& window, const float* x, float* y);

// Finds the largest of x + filter in each window, and where it is. Skips NaN.
struct Search {
  const Tensor& x;                 // float32 or int32.
  const Tensor* filter = nullptr;  // Null counts as zeros.
  bool last_of_equals = false;
  bool locate_in_filter = false;

  // Either may be null. With nothing to choose from, a value is the type's least and a place -1.
  void* values = nullptr;
  int32_t* places = nullptr;  // Flat indices into x or the filter. Requires that they fit.
};

absl::Status FindLargest(const RunContext& context, const Window& window, const Search& search);

}  // namespace tensord::nn
