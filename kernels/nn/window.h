// The geometry of a window that slides over images: the one behind every convolution and pool.
//
// Images are channels-last and have three spatial axes; those of a 2D kernel have a depth of one.
// Pixels are numbered through the whole batch, and a window's taps row by row.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/core/shape.h"
#include "kernels/core/thread_pool.h"

namespace tensord::nn {

struct WindowAxis {
  // The taps of one window that lie inside the input.
  struct Taps {
    int64_t first;
    int64_t count;
    int64_t position;  // Of the first, in the input.
  };

  int64_t extent() const { return (size - 1) * dilation + 1; }

  // The part of the last window that lies beyond the input. Negative if it stops short of the end.
  int64_t pad_after() const { return (output - 1) * stride + extent() - pad_before - input; }

  Taps TapsOf(int64_t output_position) const {
    const int64_t start = output_position * stride - pad_before;
    const auto taps_before = [&](int64_t position) {
      const int64_t distance = std::max<int64_t>(position - start, 0);
      return std::min(size, dilation == 1 ? distance : CeilDiv(distance, dilation));
    };
    const int64_t first = taps_before(0);
    return {first, taps_before(input) - first, start + first * dilation};
  }

  int64_t input = 1;
  int64_t output = 1;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
};

// Neighbouring output pixels whose windows have the same taps inside the input.
struct Run {
  int64_t pixel;
  int64_t length;
  int64_t source;                 // The input pixel under the first window's first such tap.
  int64_t tap;                    // That tap.
  std::array<int64_t, 3> counts;  // Of those taps. All zero if there are none.
};

// How far one step leads, in pixels or in taps.
struct Steps {
  std::array<int64_t, 3> source;  // To the next tap on each axis.
  std::array<int64_t, 3> tap;
  int64_t next_window;
};

struct Window {
  const WindowAxis& depth() const { return axes[0]; }
  const WindowAxis& height() const { return axes[1]; }
  const WindowAxis& width() const { return axes[2]; }

  // For one image.
  int64_t input_pixels() const { return depth().input * height().input * width().input; }
  int64_t output_pixels() const { return depth().output * height().output * width().output; }

  int64_t taps() const { return depth().size * height().size * width().size; }

  // The most taps of one window that can lie inside the input.
  int64_t max_taps_inside() const;

  // Whether each output pixel sees the input pixel at its own place, and no other.
  bool is_pointwise() const;

  Steps steps() const;

  // As the caller sees them.
  Shape InputShape(int64_t channels) const;
  Shape OutputShape(int64_t channels) const;
  int channel_axis() const { return channels_first ? 1 : spatial_rank + 1; }

  // Calls `visit(const Run&)` on the runs that make up output pixels [begin, end), in order.
  template <class Visitor>
  void ForEachRun(int64_t begin, int64_t end, Visitor&& visit) const;

  // Calls `visit(run, source, tap)` for each row of taps of each run, with the input pixel and the
  // number of the row's first tap. A window may be as large as the input, so this gives up once
  // `cancellation` is set.
  template <class Visitor>
  void ForEachTapRow(int64_t begin, int64_t end, const Cancellation& cancellation,
                     Visitor&& visit) const;

  // The same with `visit(pixel, source, tap)` for each tap of each window.
  template <class Visitor>
  void ForEachTap(int64_t begin, int64_t end, const Cancellation& cancellation,
                  Visitor&& visit) const;

  int64_t batch = 0;
  int64_t input_channels = 0;
  std::array<WindowAxis, 3> axes;
  int spatial_rank = 2;
  bool channels_first = false;  // The caller's layout.
};

template <class Visitor>
void Window::ForEachRun(int64_t begin, int64_t end, Visitor&& visit) const {
  const auto& [d, h, w] = axes;
  const int64_t last_start = w.input + w.pad_before - w.extent();
  const int64_t whole_windows_end = last_start < 0 ? 0 : last_start / w.stride + 1;
  for (int64_t row = begin / w.output, pixel = begin; pixel < end; ++row) {
    const int64_t plane = row / h.output;
    const int64_t image = d.output == 1 ? plane : plane / d.output;
    const WindowAxis::Taps d_taps = d.TapsOf(plane - image * d.output);
    const WindowAxis::Taps h_taps = h.TapsOf(row - plane * h.output);
    const int64_t row_start = row * w.output;
    const int64_t row_end = std::min(end, row_start + w.output);
    while (pixel < row_end) {
      const WindowAxis::Taps w_taps = w.TapsOf(pixel - row_start);
      Run run = {.pixel = pixel, .length = 1, .source = 0, .tap = 0, .counts = {}};
      if (w_taps.count == w.size) {
        run.length = std::min(row_end, row_start + whole_windows_end) - pixel;
      }
      if (d_taps.count > 0 && h_taps.count > 0 && w_taps.count > 0) {
        run.source = ((image * d.input + d_taps.position) * h.input + h_taps.position) * w.input +
                     w_taps.position;
        run.tap = (d_taps.first * h.size + h_taps.first) * w.size + w_taps.first;
        run.counts = {d_taps.count, h_taps.count, w_taps.count};
      }
      visit(run);
      pixel += run.length;
    }
  }
}

template <class Visitor>
void Window::ForEachTapRow(int64_t begin, int64_t end, const Cancellation& cancellation,
                           Visitor&& visit) const {
  const Steps step = steps();
  ForEachRun(begin, end, [&](const Run& run) {
    for (int64_t d = 0; d < run.counts[0]; ++d) {
      for (int64_t h = 0; h < run.counts[1]; ++h) {
        if (cancellation.cancelled()) return;
        visit(run, run.source + d * step.source[0] + h * step.source[1],
              run.tap + d * step.tap[0] + h * step.tap[1]);
      }
    }
  });
}

template <class Visitor>
void Window::ForEachTap(int64_t begin, int64_t end, const Cancellation& cancellation,
                        Visitor&& visit) const {
  const Steps step = steps();
  ForEachTapRow(begin, end, cancellation, [&](const Run& run, int64_t source, int64_t tap) {
    for (int64_t i = 0; i < run.length; ++i) {
      for (int64_t w = 0; w < run.counts[2]; ++w) {
        visit(run.pixel + i, source + i * step.next_window + w * step.source[2], tap + w);
      }
    }
  });
}

}  // namespace tensord::nn
