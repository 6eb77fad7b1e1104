// Convolutions, of floats and of integers.

#include <cstdint>
#include <string_view>
#include <vector>

#include "server/formats/onnx/expressions.h"
#include "server/formats/onnx/operators/activation.h"
#include "server/formats/onnx/operators/families.h"
#include "server/formats/onnx/operators/quantized.h"
#include "server/formats/onnx/operators/window.h"

namespace tensord::onnx {
namespace {

// From [outputs, inputs, spatial sizes] to [spatial sizes, inputs, outputs].
Value SpatialFirst(Value filter) {
  Dims perm = AxesFrom(2, filter.rank());
  perm.insert(perm.end(), {1, 0});
  return Transpose(filter, perm);
}

// `inputs` start with x and the filter. `zero` stands for 0 in x, if it is there.
Value Convolve(Op& op, std::string_view kernel, Values inputs, Value zero = {}) {
  const Window window = WindowOver(op, FilterSizes(op, inputs[1]), DimsOf(inputs[0], 2));
  inputs[1] = SpatialFirst(inputs[1]);
  const auto fill = static_cast<double>(HasConstantPadding(window) ? 0 : op.KnownInt(zero, 0));
  return CallOverWindow(
      kernel, inputs,
      {{"dilations", Each(window, &WindowAxis::dilation)}, {"groups", op.Count("group", 1)}},
      window, fill);
}

Value Conv(Op& op) { return Convolve(op, "Convolution", {op[0], op[1], op.Optional(2)}); }

Value QLinearConv(Op& op) {
  const Value sums = Convolve(op, "ConvolutionInteger", {op[0], op[3], op[2], op[5]}, op[2]);
  const Value biased = Plus(sums, Along(op.Optional(8), sums, 1));
  return QuantizedOutput(op, Dequantize(biased, Along(op[1] * op[4], sums, 1), {}), 6);
}

// All that the windows touch, for one group and with the channels last. The kernels have 2 or 3
// spatial axes.
Value SpreadOut(Value x, Value filter, Window window) {
  const bool is_line = window.size() == 1;
  x = MoveAxis(x, 1, -1);
  filter = SpatialFirst(filter);
  if (is_line) {
    x = Unsqueeze(x, 1);
    filter = Unsqueeze(filter, 0);
    window.insert(window.begin(), WindowAxis());
  }
  Sizes dims = {x.dim(0)};
  for (int i = 0; i < std::ssize(window); ++i)
    dims.push_back((x.dim(1 + i) - 1) * window[i].stride + window[i].extent());
  dims.push_back(filter.dim(-2));
  const Value y =
      Call(window.size() == 2 ? "Conv2DBackpropInput" : "Conv3DBackpropInputV2", {x, filter},
           {{"inputShape", dims},
            {"strides", Each(window, &WindowAxis::stride)},
            {"dilations", Each(window, &WindowAxis::dilation)},
            {"pad", "valid"}});
  return is_line ? ReshapeAxis(y, 1, {}) : y;
}

Value ConvTranspose(Op& op) {
  const Value x = op.Ranked(0, 3, 5);
  const Value filter = op.Ranked(1, x.rank(), x.rank());
  const Window window = DeclaredWindow(op, FilterSizes(op, filter));
  const int64_t groups = op.Count("group", 1);
  const int64_t channels = op.Fixed(filter.dim(0));
  op.Require(channels % groups == 0 && groups <= kMaxTensorsPerCall && !Differ(x.dim(1), channels),
             "the %d channels must be the input's, in %d groups", channels, groups);
  Values parts;
  for (int64_t group = 0, each = channels / groups; group < groups && op.ok(); ++group) {
    parts.push_back(
        SpreadOut(Slice(x, 1, group * each, each), Slice(filter, 0, group * each, each), window));
  }
  if (!op.ok()) return {};
  const Value y = Concat(parts, -1);

  const Dims extra = op.Ints("output_padding", x.rank() - 2, 0);
  const Dims wanted = op.Ints("output_shape");
  const std::string_view mode =
      op.Choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (!op.Require(wanted.empty() || wanted.size() >= window.size(), "output_shape %s lacks axes",
                  FormatInts(wanted)))
    return {};
  Sizes amounts(2, 0);
  for (int i = 0; i < std::ssize(window); ++i) {
    const Size full = y.dim(1 + i) + extra[i];
    Size before = window[i].before;
    Size length = full - before - window[i].after;
    if (!wanted.empty() || mode.starts_with("SAME")) {
      length = wanted.empty() ? x.dim(2 + i) * window[i].stride
                              : wanted[wanted.size() - window.size() + i];
      before = FloorDiv(Max(full - length, 0) + (mode == "SAME_UPPER" ? 0 : 1), 2);
    }
    amounts.insert(amounts.end(), {-before, length + before - y.dim(1 + i)});
  }
  amounts.insert(amounts.end(), {0, 0});
  return MoveAxis(Plus(Pad(y, amounts), op.Optional(2)), -1, 1);
}

Values CausalConvWithState(Op& op) {
  const Value x = op.Ranked(0, 3, 3);
  const int64_t dilation = op.Count("dilation", 1);
  const Size kept = (op[1].dim(2) - 1) * dilation;
  const Value whole = op.Optional(3) ? Concat({op[3], x}, 2) : PadAxis(x, 2, kept, 0);
  const Value y =
      CallOverWindow("Convolution", {whole, SpatialFirst(op[1]), op.Optional(2)},
                     {{"groups", op.Fixed(op[1].dim(0))}, {"dilations", dilation}}, Window(1), 0);
  return {op.Choice("activation", {"none", "silu", "swish"}) == "none" ? y : y * Sigmoid(y),
          Slice(whole, 2, x.dim(2), kept)};
}

}  // namespace

std::vector<Operator> ConvolutionOperators() {
  return {
      {"Conv", Conv},
      {"ConvInteger",
       [](Op& op) {
         return Convolve(op, "ConvolutionInteger", {op[0], op[1], op.Optional(2), op.Optional(3)},
                         op.Optional(2));
       }},
      {"QLinearConv", QLinearConv},
      {"ConvTranspose", ConvTranspose},
      {"CausalConvWithState", CausalConvWithState},
      {"FusedConv",
       [](Op& op) {
         return FusedActivation(op, Plus(Conv(op), op.Optional(3)), op.Floats("activation_params"));
       },
       1, kMicrosoft},
  };
}

}  // namespace tensord::onnx
