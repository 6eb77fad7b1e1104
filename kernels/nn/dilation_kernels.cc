#include <string_view>

#include "kernels/core/status_macros.h"
#include "kernels/nn/fold.h"
#include "kernels/nn/kernels.h"
#include "kernels/nn/scatter.h"
#include "kernels/nn/window_attrs.h"

namespace tensord::nn {
namespace {

constexpr WindowOptions kOptions = {.dilations = true};

absl::StatusOr<Window> DilationWindow(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  const TensorSpec& filter = call.input(1);
  RETURN_IF_ERROR(CheckRank("filter", filter, 3));
  ASSIGN_OR_RETURN(const Window window,
                   MakeWindow(kOptions, call.attrs(), "x", x.shape, filter.shape));
  if (filter.dim(2) != window.input_channels) {
    return InvalidArgument("channels differ: x %s has %d, filter %s has %d", x,
                           window.input_channels, filter, filter.dim(2));
  }
  return window;
}

absl::StatusOr<Plan> PlanDilation(const CallSpec& call) {
  ASSIGN_OR_RETURN(const Window window, DilationWindow(call));
  const auto run = [window](RunContext& context) {
    return FindLargest(context, window,
                       {.x = context.input(0),
                        .filter = &context.input(1),
                        .values = context.output().mutable_data()});
  };
  return Plan{.outputs = {{call.input(0).dtype, window.OutputShape(window.input_channels)}},
              .cost = 2 * FoldCost(window, window.input_channels),
              .run = run};
}

absl::StatusOr<Plan> PlanGradient(const CallSpec& call, bool by_filter) {
  ASSIGN_OR_RETURN(const Window window, DilationWindow(call));
  const TensorSpec& dy = call.input(2);
  const TensorSpec& gradient = call.input(by_filter ? 1 : 0);
  RETURN_IF_ERROR(CheckHasShape("dy", dy, window.OutputShape(window.input_channels)));
  RETURN_IF_ERROR(CheckPlacesFit(by_filter ? "filter" : "x", gradient));
  const auto run = [window, by_filter](RunContext& context) {
    const Search search = {
        .x = context.input(0), .filter = &context.input(1), .locate_in_filter = by_filter};
    return LargestGradient(context, window, search, context.input(2), context.output());
  };
  return Plan{.outputs = {gradient},
              .cost = ScatterCost(window, window.input_channels),
              .run = run,
              .scratch_bytes = dy.bytes()};
}

Kernel Gradient(std::string_view name, std::string_view doc, bool by_filter) {
  return {.name = name,
          .doc = doc,
          .inputs = {NumberInput("x", kRealsTo32), NumberInput("filter", kRealsTo32),
                     NumberInput("dy", kRealsTo32)},
          .outputs = {{by_filter ? "dfilter" : "dx"}},
          .attrs = WindowAttrs(kOptions),
          .arithmetic = Arithmetic::kFractional,
          .example =
              "x=float32[1,2,3,1]:[1,5,2,4,3,6] filter=float32[2,2,1]:[0,1,3,0] "
              "dy=float32[1,1,2,1]:[1,2] strides=1 pad=valid",
          .plan = [by_filter](const CallSpec& call) { return PlanGradient(call, by_filter); }};
}

}  // namespace

std::vector<Kernel> DilationKernels() {
  return {
      {.name = "Dilation2D",
       .doc = "Grayscale dilation: the maximum of x + filter in each window, with a filter of "
              "[height, width, channels]. Skips NaN.",
       .inputs = {NumberInput("x", kRealsTo32), NumberInput("filter", kRealsTo32)},
       .attrs = WindowAttrs(kOptions),
       .arithmetic = Arithmetic::kAccumulating,
       .example = "x=float32[1,2,3,1]:[1,5,2,4,3,6] filter=float32[2,2,1]:[0,1,3,0] strides=1 "
                  "pad=same",
       .plan = PlanDilation},
      Gradient("Dilation2DBackpropInput",
               "The gradient of Dilation2D by x. It goes to the first of equal values.", false),
      Gradient("Dilation2DBackpropFilter",
               "The gradient of Dilation2D by its filter. It goes to the first of equal values.",
               true),
  };
}

}  // namespace tensord::nn
