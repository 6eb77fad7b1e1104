// A patch is what one window sees, as a row of [taps, input channels] with zeros for padding. A
// dense convolution is the product of the patches with the filter.

#pragma once

#include <cstdint>

#include "kernels/core/thread_pool.h"
#include "kernels/nn/window.h"

namespace tensord::nn {

// Writes the patches of output pixels [begin, end). Gives up if `cancellation` is set.
void GatherPatches(const Window& window, const float* x, int64_t begin, int64_t end,
                   const Cancellation& cancellation, float* patches);

// The reverse: adds each element of those patches to the element of `x` that it stands for.
void AddPatches(const Window& window, const float* patches, int64_t begin, int64_t end,
                const Cancellation& cancellation, float* x);

}  // namespace tensord::nn
