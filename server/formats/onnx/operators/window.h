#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "server/formats/onnx/op.h"

// The window of a convolution or a pool over a tensor of [batch, channels, spatial axes].
namespace tensord::onnx {

struct WindowAxis {
  int64_t extent() const { return (size - 1) * dilation + 1; }

  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  Size before = 0;
  Size after = 0;
  Size overhang = 0;  // Past the padding, with ceil_mode.
  Size count = 0;     // Of its positions.
};

using Window = std::vector<WindowAxis>;

// With only the attributes strides, dilations and pads applied.
Window DeclaredWindow(const Op& op, const Dims& sizes);

// Over axes of these lengths, with auto_pad and ceil_mode too.
Window WindowOver(const Op& op, const Dims& sizes, const Sizes& lengths);

// The spatial sizes of a filter of [outputs, inputs, spatial sizes].
Dims FilterSizes(const Op& op, Value filter);

// `x` padded, with `axis` made into the window's positions and then its taps.
Value Taps(Value x, int64_t axis, const WindowAxis& window, double fill);

// Calls a channels-last kernel that has the attributes strides and pad, on `inputs[0]` with its
// channels first. Padding that is not constant is made beforehand, of `fill`.
Value CallOverWindow(std::string_view kernel, Values inputs, Args args, const Window& window,
                     double fill);

bool HasConstantPadding(const Window& window);

Dims Each(const Window& window, int64_t WindowAxis::* member);

}  // namespace tensord::onnx
