#include "tests/kernels/nn/reference.h"

#include <algorithm>
#include <functional>
#include <limits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/families.h"

namespace tensord::testing {
namespace {

int64_t Dilation(const Geometry& g, size_t axis) {
  return g.dilations.empty() ? 1 : g.dilations[axis];
}

struct Tap {
  int64_t number;
  int64_t source;  // The input pixel.
};

// Calls `visit(pixel, taps)` for each output pixel, with its taps that lie inside the input.
void ForEachWindow(const Geometry& g,
                   const std::function<void(int64_t, const std::vector<Tap>&)>& visit) {
  const Shape output = g.OutputShape(1);
  const Shape window = g.window;
  const Dims output_strides = output.Strides();
  const Dims window_strides = window.Strides();
  for (int64_t pixel = 0; pixel < output.num_elements(); ++pixel) {
    std::vector<Tap> taps;
    for (int64_t tap = 0; tap < window.num_elements(); ++tap) {
      int64_t source = pixel / output_strides[0];
      bool inside = true;
      for (int axis = 0; axis < window.rank(); ++axis) {
        const int64_t position =
            pixel / output_strides[axis + 1] % output.dim(axis + 1) * g.strides[axis] +
            tap / window_strides[axis] % window.dim(axis) * Dilation(g, axis) - g.pad_before[axis];
        inside = inside && position >= 0 && position < g.input[axis];
        source = source * g.input[axis] + position;
      }
      if (inside) taps.push_back({tap, source});
    }
    visit(pixel, taps);
  }
}

std::string List(const Dims& values) { return absl::StrCat("[", absl::StrJoin(values, ","), "]"); }

}  // namespace

const KernelTester& NnTester() {
  static const KernelTester tester(NnKernels());
  return tester;
}

Shape Geometry::InputShape(int64_t channels) const {
  Dims dims = input;
  dims.insert(dims.begin(), batch);
  dims.push_back(channels);
  return dims;
}

Shape Geometry::OutputShape(int64_t channels) const {
  Dims dims = InputShape(channels).dims();
  for (size_t axis = 0; axis < input.size(); ++axis) {
    const int64_t extent = (window[axis] - 1) * Dilation(*this, axis) + 1;
    dims[axis + 1] =
        (pad_before[axis] + input[axis] + pad_after[axis] - extent) / strides[axis] + 1;
  }
  return dims;
}

Shape Geometry::FilterShape(const Dims& channels) const {
  Dims dims = window;
  dims.insert(dims.end(), channels.begin(), channels.end());
  return dims;
}

std::string Geometry::Arguments() const {
  std::string text = absl::StrCat("strides=", List(strides), " pad=[[0,0],");
  for (size_t axis = 0; axis < input.size(); ++axis) {
    absl::StrAppend(&text, List({pad_before[axis], pad_after[axis]}), ",");
  }
  return absl::StrCat(text, "[0,0]]", dilations.empty() ? "" : " dilations=" + List(dilations));
}

Tensor Zeros(const Shape& shape) { return Literal("float32" + shape.ToString() + ":0"); }

Passes NaiveConvolution(const Geometry& geometry, bool depthwise, const Tensor& x,
                        const Tensor& filter, const Tensor& dy) {
  Passes result = {Zeros(dy.shape()), Zeros(x.shape()), Zeros(filter.shape())};
  const int64_t inputs = x.dim(-1);
  const int64_t outputs = dy.dim(-1);
  const int64_t columns = filter.dim(-1);
  ForEachWindow(geometry, [&](int64_t pixel, const std::vector<Tap>& taps) {
    for (const Tap& tap : taps) {
      for (int64_t channel = 0; channel < inputs; ++channel) {
        const int64_t i = tap.source * inputs + channel;
        for (int64_t column = 0; column < columns; ++column) {
          const int64_t f = (tap.number * inputs + channel) * columns + column;
          const int64_t o = pixel * outputs + (depthwise ? channel * columns : 0) + column;
          result.y.mutable_data<float>()[o] += x.data<float>()[i] * filter.data<float>()[f];
          result.dx.mutable_data<float>()[i] += dy.data<float>()[o] * filter.data<float>()[f];
          result.dfilter.mutable_data<float>()[f] += dy.data<float>()[o] * x.data<float>()[i];
        }
      }
    }
  });
  return result;
}

Passes NaiveAverage(const Geometry& geometry, const Tensor& x, const Tensor& dy) {
  Passes result = {Zeros(dy.shape()), Zeros(x.shape())};
  const int64_t channels = x.dim(-1);
  const auto size = static_cast<float>(Shape(geometry.window).num_elements());
  ForEachWindow(geometry, [&](int64_t pixel, const std::vector<Tap>& taps) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t o = pixel * channels + channel;
      float sum = 0;
      for (const Tap& tap : taps) {
        const int64_t i = tap.source * channels + channel;
        sum += x.data<float>()[i];
        result.dx.mutable_data<float>()[i] += dy.data<float>()[o] / size;
      }
      result.y.mutable_data<float>()[o] = sum / static_cast<float>(taps.size());
    }
  });
  return result;
}

Passes NaiveLargest(const Geometry& geometry, const Tensor& x, const Tensor& filter,
                    const Tensor& dy, bool last_of_equals) {
  Passes result = {Zeros(dy.shape()), Zeros(x.shape()), Zeros(filter.shape())};
  const int64_t channels = x.dim(-1);
  ForEachWindow(geometry, [&](int64_t pixel, const std::vector<Tap>& taps) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      const int64_t o = pixel * channels + channel;
      float largest = -std::numeric_limits<float>::infinity();
      const Tap* winner = nullptr;
      for (const Tap& tap : taps) {
        const float value = x.data<float>()[tap.source * channels + channel] +
                            filter.data<float>()[tap.number * channels + channel];
        if (value > largest || (last_of_equals && value == largest)) winner = &tap;
        largest = std::max(largest, value);
      }
      result.y.mutable_data<float>()[o] = largest;
      if (winner == nullptr) continue;
      const float gradient = dy.data<float>()[o];
      result.dx.mutable_data<float>()[winner->source * channels + channel] += gradient;
      result.dfilter.mutable_data<float>()[winner->number * channels + channel] += gradient;
    }
  });
  return result;
}

void ExpectComputes(std::string_view kernel, const std::string& arguments,
                    const NamedTensors& inputs, const Tensor& expected) {
  SCOPED_TRACE(kernel);
  const Tensor result = NnTester().Call(kernel, arguments, inputs);
  EXPECT_TRUE(TensorsMatch(result, expected, 1e-5));
  EXPECT_TRUE(TensorsMatch(result, NnTester().Call(kernel, arguments, inputs, /*workers=*/1)));
}

}  // namespace tensord::testing
