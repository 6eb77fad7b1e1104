// A patch is what one window sees, as a row of [taps, input channels] with zeros for padding. A
// dense convolution is the product of the patches with the filter.

#pragma once

#include <cstdint>

#include "kernels/core/thread_pool.h"
#include "kernels/nn/window.h"

namespace tensord::nn {

// The patches of output pixels [begin, end), with the first `channels` of each input pixel.
struct PatchRows {
  static PatchRows Whole(const Window& window, int64_t begin, int64_t end) {
    return {begin, end, window.input_channels, window.taps() * window.input_channels};
  }

  int64_t begin;
  int64_t end;
  int64_t channels;
  int64_t stride;
};

// For float and uint8_t. Gives up if `cancellation` is set.
template <class T>
void GatherPatches(const Window& window, const T* x, const PatchRows& rows, T padding,
                   const Cancellation& cancellation, T* patches);

// The reverse: adds each element of those patches to the element of `x` that it stands for.
void AddPatches(const Window& window, const float* patches, const PatchRows& rows,
                const Cancellation& cancellation, float* x);

}  // namespace tensord::nn
