#include <string>
#include <string_view>
#include <utility>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/fusion.h"
#include "kernels/nn/channels_last.h"
#include "kernels/nn/convolution.h"
#include "kernels/nn/kernels.h"
#include "kernels/nn/window_attrs.h"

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
  return {.outputs = {{DType::kFloat32, result}},
          .cost = estimate.cost + CopyCost(transposed) + CopyCost(result.num_elements()),
          .scratch_bytes = SaturatingAdd(estimate.scratch_bytes, transposed),
          .scratch_bytes_per_worker = estimate.scratch_bytes_per_worker};
}

absl::StatusOr<Plan> PlanForward(const Variant& variant, const CallSpec& call, bool fused) {
  ASSIGN_OR_RETURN(const Convolution conv,
                   MakeConvolution(variant, call.attrs(), {"x", call.input(0).shape},
                                   {"filter", call.input(1).shape}));
  const Shape shape = conv.window.OutputShape(conv.output_channels);
  linalg::Fusion fusion;
  if (fused) {
    ASSIGN_OR_RETURN(fusion, linalg::Fusion::Make(call, shape, conv.window.channel_axis(),
                                                  /*takes_residual=*/true));
  }
  Plan plan = PlanPass(variant, conv, Pass::kForward, shape);
  plan.scratch_bytes = SaturatingAdd(plan.scratch_bytes, fusion.scratch_bytes());
  plan.run = [conv, fusion, method = variant.method](RunContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const linalg::Fusion::Bound bound, fusion.Bind(context));
    ASSIGN_OR_RETURN(const Tensor x, ChannelsLast(context, conv.window, context.input(0)));
    return WriteChannelsLast(context, conv.window, context.output(), [&](Tensor& y) {
      return method->forward(context, conv, x, context.input(1), bound.epilogue, y);
    });
  };
  return plan;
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
  return kernel;
}

Kernel Fused(const Variant& variant, const Text& text) {
  Kernel kernel = Declare(variant, text, "x", "filter");
  kernel.plan = [variant](const CallSpec& call) { return PlanForward(variant, call, true); };
  return linalg::WithResidual(linalg::WithBiasAndActivation(std::move(kernel)));
}

Kernel InputGradient(const Variant& variant, const Text& text) {
  Kernel kernel = Declare(variant, text, "dy", "filter");
  kernel.outputs = {{"dx"}};
  kernel.attrs.push_back({"inputShape", AttrType::kInts, std::nullopt, "The shape of x.", 0});
  kernel.plan = [variant](const CallSpec& call) { return PlanInputGradient(variant, call); };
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
