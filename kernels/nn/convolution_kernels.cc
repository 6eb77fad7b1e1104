#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/epilogue_plan.h"
#include "kernels/linalg/integer_product.h"
#include "kernels/linalg/weights.h"
#include "kernels/nn/channels_last.h"
#include "kernels/nn/convolution.h"
#include "kernels/nn/kernels.h"
#include "kernels/nn/patches.h"
#include "kernels/nn/window_attrs.h"
#include "kernels/nn/winograd.h"

namespace tensord::nn {
namespace {

// What tells one convolution kernel from another of the same pass.
struct Variant {
  const ConvolutionMethod* method;
  WindowOptions options;
};

struct NamedShape {
  std::string name;
  Shape shape;
};

absl::StatusOr<NamedShape> ShapeAttr(const Attrs& attrs, const std::string& name) {
  Shape shape = attrs.Ints(name);
  RETURN_IF_ERROR(WithContext(CheckShape(shape), name));
  return NamedShape{name, std::move(shape)};
}

absl::StatusOr<Convolution> MakeConvolution(const Variant& variant, const Attrs& attrs,
                                            const NamedShape& x, const NamedShape& filter) {
  if (const int rank = variant.options.spatial_rank + 2; filter.shape.rank() != rank) {
    return InvalidArgument("%s must have rank %d, got shape %s", filter.name, rank, filter.shape);
  }
  ASSIGN_OR_RETURN(const Window window,
                   MakeWindow(variant.options, attrs, x.name, x.shape, filter.shape));
  if (filter.shape.dim(-2) != window.input_channels) {
    return InvalidArgument("input channels differ: %s %s has %d, %s %s has %d", x.name, x.shape,
                           window.input_channels, filter.name, filter.shape, filter.shape.dim(-2));
  }
  const int64_t groups = variant.method == &kDepthwise ? window.input_channels : 1;
  const Convolution conv = {window, groups * filter.shape.dim(-1)};
  RETURN_IF_ERROR(CheckShape(window.OutputShape(conv.output_channels)));
  if (groups > 1) RETURN_IF_ERROR(CheckShape(window.InputShape(conv.output_channels)));
  return conv;
}

// All but `run`.
Plan PlanPass(const Variant& variant, const Convolution& conv, Pass pass, const Shape& result) {
  const Estimate estimate = variant.method->estimate(conv, pass);
  const int64_t transposed = ChannelsLastBytes(conv.window, conv.output_channels);
  const int64_t inputs_per_output =
      variant.method == &kDense ? conv.window.input_channels / conv.groups : 1;
  return {.outputs = {{DType::kFloat32, result}},
          .cost = estimate.cost + CopyCost(transposed) + CopyCost(result.num_elements()),
          .scratch_bytes = SaturatingAdd(estimate.scratch_bytes, transposed),
          .scratch_bytes_per_worker = estimate.scratch_bytes_per_worker,
          .operations = 2.0 * conv.window.OutputShape(conv.output_channels).num_elements() *
                        conv.window.taps() * inputs_per_output};
}

absl::StatusOr<Plan> PlanForward(const Variant& variant, const Convolution& conv,
                                 const CallSpec& call, bool fused) {
  const Shape shape = conv.window.OutputShape(conv.output_channels);
  linalg::EpiloguePlan finish;
  if (fused) {
    ASSIGN_OR_RETURN(finish, linalg::EpiloguePlan::Make(call, shape, conv.window.channel_axis()));
  }
  Plan plan = PlanPass(variant, conv, Pass::kForward, shape);
  plan.scratch_bytes = SaturatingAdd(plan.scratch_bytes, finish.scratch_bytes());
  const bool has_points =
      conv.filter_is_packed && call.optional_input(kWinogradFilterPosition) != nullptr;
  const std::optional<Estimate> by_points = has_points ? EstimateWinograd(conv) : std::nullopt;
  if (by_points) {
    plan.cost = by_points->cost;
    plan.scratch_bytes_per_worker =
        std::max(plan.scratch_bytes_per_worker, by_points->scratch_bytes_per_worker);
  }
  plan.run = [conv, finish, by_points,
              method = variant.method](RunContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const linalg::EpiloguePlan::Bound bound, finish.Bind(context));
    ASSIGN_OR_RETURN(const Tensor x, ChannelsLast(context, conv.window, context.input(0)));
    return WriteChannelsLast(
        context, conv.window, context.output(), [&](Tensor& y) -> absl::Status {
          if (by_points) {
            ASSIGN_OR_RETURN(
                const bool done,
                ConvolveWinograd(context, conv, x, context.input(kWinogradFilterPosition),
                                 bound.epilogue, y));
            if (done) return absl::OkStatus();
          }
          return method->forward(context, conv, x, context.input(1), bound.epilogue, y);
        });
  };
  return plan;
}

absl::StatusOr<Plan> PlanForward(const Variant& variant, const CallSpec& call, bool fused) {
  ASSIGN_OR_RETURN(const Convolution conv,
                   MakeConvolution(variant, call.attrs(), {"x", call.input(0).shape},
                                   {"filter", call.input(1).shape}));
  return PlanForward(variant, conv, call, fused);
}

constexpr WindowOptions kAnyRank = {.spatial_rank = 0, .dilations = true, .rounding = true};

absl::StatusOr<Convolution> MakeGrouped(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  const TensorSpec filter = linalg::WeightsSpec(call);
  RETURN_IF_ERROR(CheckRank("filter", filter, x.rank()));
  ASSIGN_OR_RETURN(const Window window,
                   MakeWindow(kAnyRank, call.attrs(), "x", x.shape, filter.shape));
  const int64_t groups = call.attrs().Int("groups");
  if (SaturatingMul(filter.dim(-2), groups) != window.input_channels ||
      filter.dim(-1) % groups != 0) {
    return InvalidArgument(
        "input channels differ: x %s in %d groups, which must divide the output channels too, and "
        "filter %s",
        x, groups, filter);
  }
  RETURN_IF_ERROR(CheckShape(window.OutputShape(filter.dim(-1))));
  RETURN_IF_ERROR(CheckShape(window.InputShape(filter.dim(-1))));
  return Convolution{window, filter.dim(-1), groups, linalg::IsPacked(call.attrs())};
}

absl::StatusOr<Plan> PlanGrouped(const CallSpec& call) {
  ASSIGN_OR_RETURN(const Convolution conv, MakeGrouped(call));
  const bool is_depthwise = conv.groups > 1 && conv.groups == conv.window.input_channels;
  return PlanForward({is_depthwise ? &kDepthwise : &kDense, kAnyRank}, conv, call, /*fused=*/true);
}

absl::Status ConvolveIntegers(RunContext& context, const Convolution& conv,
                              const linalg::IntegerProduct& product) {
  const Window& window = conv.window;
  const int64_t channels = window.input_channels / conv.groups;
  const auto read = [&](int64_t first, int64_t end, int64_t group, uint8_t zero, uint8_t* rows,
                        int64_t stride) {
    GatherPatches(window, context.input(0).data<uint8_t>() + group * channels,
                  {first, end, channels, stride}, zero, context.environment().cancellation, rows);
  };
  return product.Run(context, {context.input(1), 0, window.batch * window.output_pixels(), read});
}

absl::StatusOr<Plan> PlanInteger(const CallSpec& call) {
  ASSIGN_OR_RETURN(const Convolution conv, MakeGrouped(call));
  const int64_t depth = conv.window.taps() * (conv.window.input_channels / conv.groups);
  ASSIGN_OR_RETURN(const auto product,
                   linalg::IntegerProduct::Make(call, conv.window.OutputShape(conv.output_channels),
                                                depth, conv.groups, 1));
  Plan plan = product.plan();
  plan.run = [conv, product](RunContext& context) {
    return ConvolveIntegers(context, conv, product);
  };
  return plan;
}

Inferred InferForward(const Variant& variant, const SymbolicCall& call, DType dtype) {
  const SymbolicSpec& x = call.input(0);
  const Sizes filter = linalg::WeightsDims(call);
  if (std::ssize(filter) != x.rank() || x.rank() < 3) return Inferred::Never();
  const Size& per_group = filter.end()[-2];
  const Size channels = variant.method == &kDepthwise ? per_group * filter.back() : filter.back();
  const int64_t groups = call.attrs().Declares("groups") ? call.attrs().Int("groups") : 1;
  return InferWindows(variant.options, call.attrs(), {dtype, x.dims}, filter, per_group * groups,
                      channels);
}

absl::Status ZeroOutput(RunContext& context) {
  return context.Zero(context.output().mutable_data(), context.output().bytes());
}

absl::StatusOr<Plan> PlanInputGradient(const Variant& variant, const CallSpec& call) {
  ASSIGN_OR_RETURN(const NamedShape x, ShapeAttr(call.attrs(), "inputShape"));
  ASSIGN_OR_RETURN(const Convolution conv,
                   MakeConvolution(variant, call.attrs(), x, {"filter", call.input(1).shape}));
  RETURN_IF_ERROR(
      CheckHasShape("dy", call.input(0), conv.window.OutputShape(conv.output_channels)));
  Plan plan = PlanPass(variant, conv, Pass::kInputGradient, x.shape);
  plan.run = [conv, method = variant.method](RunContext& context) -> absl::Status {
    if (context.input(0).num_elements() == 0) return ZeroOutput(context);
    ASSIGN_OR_RETURN(const Tensor dy, ChannelsLast(context, conv.window, context.input(0)));
    return WriteChannelsLast(context, conv.window, context.output(), [&](Tensor& dx) {
      return method->input_gradient(context, conv, dy, context.input(1), dx);
    });
  };
  return plan;
}

absl::StatusOr<Plan> PlanFilterGradient(const Variant& variant, const CallSpec& call) {
  ASSIGN_OR_RETURN(const NamedShape filter, ShapeAttr(call.attrs(), "filterShape"));
  ASSIGN_OR_RETURN(const Convolution conv,
                   MakeConvolution(variant, call.attrs(), {"x", call.input(0).shape}, filter));
  RETURN_IF_ERROR(
      CheckHasShape("dy", call.input(1), conv.window.OutputShape(conv.output_channels)));
  Plan plan = PlanPass(variant, conv, Pass::kFilterGradient, filter.shape);
  plan.run = [conv, method = variant.method](RunContext& context) -> absl::Status {
    if (context.input(1).num_elements() == 0) return ZeroOutput(context);
    ASSIGN_OR_RETURN(const Tensor x, ChannelsLast(context, conv.window, context.input(0)));
    ASSIGN_OR_RETURN(const Tensor dy, ChannelsLast(context, conv.window, context.input(1)));
    return method->filter_gradient(context, conv, x, dy, context.output());
  };
  return plan;
}

struct Text {
  std::string_view name;
  std::string_view doc;
  std::string_view example;
};

Kernel Declare(const Variant& variant, const Text& text, std::string_view first_input,
               std::string_view second_input) {
  return {.name = text.name,
          .doc = text.doc,
          .inputs = {NumberInput(first_input, kRealsTo32), NumberInput(second_input, kRealsTo32)},
          .attrs = WindowAttrs(variant.options),
          .arithmetic = Arithmetic::kFractional,
          .example = text.example};
}

Kernel Forward(const Variant& variant, const Text& text) {
  Kernel kernel = Declare(variant, text, "x", "filter");
  kernel.plan = [variant](const CallSpec& call) { return PlanForward(variant, call, false); };
  kernel.shapes = [variant](const SymbolicCall& call) {
    return InferForward(variant, call, DType::kFloat32);
  };
  return kernel;
}

Kernel Fused(const Variant& variant, const Text& text) {
  Kernel kernel = Forward(variant, text);
  kernel.plan = [variant](const CallSpec& call) { return PlanForward(variant, call, true); };
  return linalg::WithEpilogue(std::move(kernel));
}

Kernel Grouped(const Text& text, DType result) {
  const Variant variant = {&kDense, kAnyRank};
  Kernel kernel = Declare(variant, text, "x", "filter");
  kernel.attrs.push_back({"groups", AttrType::kInt, 1,
                          "Each group of output channels reads its own group of input channels.",
                          1});
  if (result == DType::kInt32) {
    kernel.plan = PlanInteger;
    kernel.shapes = [=](const SymbolicCall& call) {
      return InferForward(variant, call, linalg::IntegerProduct::ResultType(call));
    };
    return linalg::IntegerProduct::Declare(std::move(kernel),
                                           {"x", "filter", "xZeroPoint", "filterZeroPoint"});
  }
  kernel.shapes = [=](const SymbolicCall& call) { return InferForward(variant, call, result); };
  kernel.plan = PlanGrouped;
  return linalg::WithEpilogue(std::move(kernel));
}

Kernel InputGradient(const Variant& variant, const Text& text) {
  Kernel kernel = Declare(variant, text, "dy", "filter");
  kernel.outputs = {{"dx"}};
  kernel.attrs.push_back({"inputShape", AttrType::kInts, std::nullopt, "The shape of x.", 0});
  kernel.plan = [variant](const CallSpec& call) { return PlanInputGradient(variant, call); };
  kernel.shapes = [](const SymbolicCall& call) {
    return Inferred::One({DType::kFloat32, call.Ints("inputShape")});
  };
  kernel.size_attrs = {"inputShape"};
  return kernel;
}

Kernel FilterGradient(const Variant& variant, const Text& text) {
  Kernel kernel = Declare(variant, text, "x", "dy");
  kernel.outputs = {{"dfilter"}};
  kernel.attrs.push_back(
      {"filterShape", AttrType::kInts, std::nullopt, "The shape of the filter.", 0});
  kernel.plan = [variant](const CallSpec& call) { return PlanFilterGradient(variant, call); };
  return kernel;
}

}  // namespace

std::vector<Kernel> ConvolutionKernels() {
  constexpr WindowOptions kFlat = {.dilations = true, .data_format = true, .rounding = true};
  constexpr WindowOptions kSolid = {.spatial_rank = 3, .dilations = true, .data_format = true};
  const Variant conv2d = {&kDense, kFlat};
  const Variant conv3d = {&kDense, kSolid};
  const Variant depthwise = {&kDepthwise, kFlat};
  return {
      Grouped({"Convolution",
               "Convolution over 1 to 3 spatial axes, channels last, with a filter of [spatial "
               "sizes, input channels of one group, "
               "output channels]. It has a bias, a residual and an activation as FusedConv2D does.",
               "x=float32[1,4,4]:1 filter=float32[3,2,6]:2 groups=2 strides=1 pad=same"},
              DType::kFloat32),
      Grouped({"ConvolutionInteger",
               "Convolution of x - xZeroPoint and filter - filterZeroPoint, exact in int32. A zero "
               "point has its "
               "operand's dtype and one value; the filter's may have one for each output channel. "
               "The other inputs are as for MatMulInteger.",
               "x=uint8[1,4,4,2]:3 filter=int8[3,3,2,3]:2 xZeroPoint=uint8:1 strides=1 pad=same"},
              DType::kInt32),
      Forward(conv2d, {"Conv2D",
                       "2D convolution with a filter of [height, width, input channels, output "
                       "channels].",
                       "x=float32[1,4,4,2]:1 filter=float32[3,3,2,3]:2 strides=1 pad=same"}),
      Fused(conv2d, {"FusedConv2D",
                     "Conv2D, plus a bias, plus a residual of the result's shape, then an "
                     "activation. The bias and the weights of prelu broadcast to the result; a "
                     "vector runs along its channels.",
                     "x=float32[1,4,4,2]:1 filter=float32[3,3,2,3]:2 bias=[1,-30,0] "
                     "residual=float32[1,4,4,3]:1 strides=1 pad=same activation=relu"}),
      InputGradient(conv2d, {"Conv2DBackpropInput",
                             "The gradient of Conv2D by x, which is a transposed convolution.",
                             "dy=float32[1,2,2,3]:1 filter=float32[3,3,2,3]:2 inputShape=[1,4,4,2] "
                             "strides=2 pad=same"}),
      FilterGradient(conv2d, {"Conv2DBackpropFilter", "The gradient of Conv2D by its filter.",
                              "x=float32[1,4,4,2]:1 dy=float32[1,2,2,3]:2 filterShape=[3,3,2,3] "
                              "strides=2 pad=same"}),

      Forward(depthwise, {"DepthwiseConv2dNative",
                          "2D convolution of each channel by itself, with a filter of [height, "
                          "width, input channels, multiplier].",
                          "x=float32[1,4,4,2]:1 filter=float32[3,3,2,2]:2 strides=1 pad=same"}),
      Fused(depthwise, {"FusedDepthwiseConv2D",
                        "DepthwiseConv2dNative, with a bias, a residual and an activation as in "
                        "FusedConv2D.",
                        "x=float32[1,4,4,2]:1 filter=float32[3,3,2,1]:2 bias=[1,-10] strides=1 "
                        "pad=same activation=relu6"}),
      InputGradient(depthwise, {"DepthwiseConv2dNativeBackpropInput",
                                "The gradient of DepthwiseConv2dNative by x.",
                                "dy=float32[1,2,2,4]:1 filter=float32[3,3,2,2]:2 "
                                "inputShape=[1,4,4,2] strides=2 pad=same"}),
      FilterGradient(depthwise, {"DepthwiseConv2dNativeBackpropFilter",
                                 "The gradient of DepthwiseConv2dNative by its filter.",
                                 "x=float32[1,4,4,2]:1 dy=float32[1,2,2,4]:2 "
                                 "filterShape=[3,3,2,2] strides=2 pad=same"}),

      Forward(conv3d, {"Conv3D",
                       "3D convolution with a filter of [depth, height, width, input channels, "
                       "output channels].",
                       "x=float32[1,3,3,3,2]:1 filter=float32[2,2,2,2,3]:2 strides=1 pad=same"}),
      InputGradient(conv3d, {"Conv3DBackpropInputV2",
                             "The gradient of Conv3D by x, which is a transposed convolution.",
                             "dy=float32[1,2,2,2,3]:1 filter=float32[2,2,2,2,3]:2 "
                             "inputShape=[1,3,3,3,2] strides=1 pad=valid"}),
      FilterGradient(conv3d, {"Conv3DBackpropFilterV2", "The gradient of Conv3D by its filter.",
                              "x=float32[1,3,3,3,2]:1 dy=float32[1,2,2,2,3]:2 "
                              "filterShape=[2,2,2,2,3] strides=1 pad=valid"}),
  };
}

}  // namespace tensord::nn
