#pragma once

#include "kernels/core/run_context.h"
#include "kernels/image/resample.h"

namespace tensord::image {

inline constexpr Nanoseconds kGradientCostPerElement = 2;

// The adjoint of a resampling whose maps never fall: hands each element of `dy`, which has the
// shape of the result, to the elements of the source that it was made from.
absl::Status ResizeGradient(const RunContext& context, const Resampling& job, const float* dy,
                            float* dx);

}  // namespace tensord::image
