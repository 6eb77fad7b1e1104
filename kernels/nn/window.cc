#include "kernels/nn/window.h"

namespace tensord::nn {
namespace {

Shape ShapeOf(const Window& window, int64_t WindowAxis::* size, int64_t channels) {
  Dims dims = {window.batch};
  for (int axis = 3 - window.spatial_rank; axis < 3; ++axis) {
    dims.push_back(window.axes[axis].*size);
  }
  dims.insert(dims.begin() + window.channel_axis(), channels);
  return dims;
}

}  // namespace

int64_t Window::max_taps_inside() const {
  int64_t count = 1;
  for (const WindowAxis& axis : axes) count *= std::min(axis.size, axis.input);
  return count;
}

bool Window::is_pointwise() const {
  return std::ranges::all_of(axes, [](const WindowAxis& axis) {
    return axis.size == 1 && axis.stride == 1 && axis.pad_before == 0 && axis.output == axis.input;
  });
}

// A step that is longer than the input is never taken, and is cut short so that it cannot overflow.
Steps Window::steps() const {
  const auto step = [](const WindowAxis& axis) { return std::min(axis.dilation, axis.input); };
  return {.source = {step(depth()) * height().input * width().input, step(height()) * width().input,
                     step(width())},
          .tap = {height().size * width().size, width().size, 1},
          .next_window = std::min(width().stride, width().input)};
}

Shape Window::InputShape(int64_t channels) const {
  return ShapeOf(*this, &WindowAxis::input, channels);
}

Shape Window::OutputShape(int64_t channels) const {
  return ShapeOf(*this, &WindowAxis::output, channels);
}

}  // namespace tensord::nn
