// The loops of this family take channels-last images. These functions adapt the other layout.

#pragma once

#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/core/run_context.h"
#include "kernels/nn/window.h"

namespace tensord::nn {

// `images` are in the layout of the window's caller. Gives themselves, or a transposed copy.
absl::StatusOr<Tensor> ChannelsLast(const RunContext& context, const Window& window,
                                    const Tensor& images);

// Lets `write` fill a channels-last tensor, and leaves the result in `images`.
absl::Status WriteChannelsLast(const RunContext& context, const Window& window, Tensor& images,
                               absl::FunctionRef<absl::Status(Tensor&)> write);

// The scratch memory that these take for a kernel's input and output images together.
int64_t ChannelsLastBytes(const Window& window, int64_t output_channels);

}  // namespace tensord::nn
