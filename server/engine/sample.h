// Inputs for a call that is made only to warm a model up, or to time it.

#pragma once

#include <cstdint>

#include "kernels/core/run_context.h"

namespace tensord {

// A typical float lies in [0, 1). Any other typical number is 1, which serves as an index, a length
// and a mask. Strings are empty.
enum class Sample : uint8_t { kZeros, kTypical };

absl::StatusOr<Tensor> SampleTensor(const TensorSpec& spec, Sample sample,
                                    const Environment& environment);

}  // namespace tensord
