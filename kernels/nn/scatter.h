// Gradients that hand each element of `dy` back to the elements that it came from. Images are
// channels-last with `channels` channels, and filters [taps, channels]. Each function writes all of
// its result.

#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/core/run_context.h"
#include "kernels/nn/fold.h"
#include "kernels/nn/window.h"

namespace tensord::nn {

// Of any of these, for the whole batch.
Nanoseconds ScatterCost(const Window& window, int64_t channels);

// The gradients of WeightedSums.
absl::Status WeightedSumsInputGradient(const RunContext& context, const Window& window,
                                       int64_t channels, const float* dy, const float* filter,
                                       float* dx);
absl::Status WeightedSumsFilterGradient(const RunContext& context, const Window& window,
                                        int64_t channels, const float* x, const float* dy,
                                        float* dfilter);

// Gives each tap an equal share. As in TensorFlow.js, taps in the padding get theirs too.
absl::Status MeansGradient(const RunContext& context, const Window& window, const float* dy,
                           float* dx);

// The gradient of FindLargest's values by x, or by the filter. Takes scratch of the size of `dy`.
absl::Status LargestGradient(const RunContext& context, const Window& window, Search search,
                             const Tensor& dy, Tensor& gradient);

// Fails unless a Search can give places in `spec`, which the error calls `name`.
absl::Status CheckPlacesFit(std::string_view name, const TensorSpec& spec);

}  // namespace tensord::nn
