// ArgMax and ArgMin.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/reduce/axis.h"
#include "kernels/reduce/kernels.h"
#include "kernels/reduce/search.h"

namespace tensord::reduce {
namespace {

constexpr Nanoseconds kCostPerElement = 0.3;

// Longer lines are searched a part at a time.
constexpr int64_t kLinePart = 1 << 16;

absl::Status RunArgExtreme(RunContext& context, Extreme extreme, const AxisView& view) {
  const Tensor& input = context.input(0);
  const SearchLoops loops = GetSearchLoops(extreme, input.dtype());
  const int64_t element_bytes = ElementBytes(input.dtype());
  const int64_t matrix_bytes = view.length * view.inner * element_bytes;
  auto* y = context.output().mutable_data<int32_t>();

  if (view.inner == 1 && view.length <= kLinePart) {
    const Nanoseconds cost = kCostPerElement * static_cast<double>(view.length);
    return context.ParallelFor(view.outer, cost, [&](int64_t begin, int64_t end) {
      loops.lines(input.data() + begin * matrix_bytes, end - begin, view.length, y + begin);
    });
  }
  return ForEachStrip(context, view, kCostPerElement, [&](const Strip& strip) {
    const std::byte* x =
        input.data() + strip.outer * matrix_bytes + strip.first_column * element_bytes;
    int32_t* positions = y + strip.outer * view.inner + strip.first_column;
    alignas(64) std::byte best[kStripColumns * sizeof(double)];
    if (view.inner == 1) {
      return InSteps(context, CeilDiv(view.length, kLinePart), kCostPerElement * kLinePart,
                     [&](int64_t begin, int64_t end) {
                       loops.line(x, begin * kLinePart, std::min(end * kLinePart, view.length),
                                  best, positions);
                     });
    }
    return InSteps(context, view.length, 2 + kCostPerElement * static_cast<double>(strip.columns),
                   [&](int64_t begin, int64_t end) {
                     loops.columns(x, begin, end, strip.columns, view.inner, best, positions);
                   });
  });
}

absl::StatusOr<Plan> PlanArgExtreme(const CallSpec& call, Extreme extreme) {
  const TensorSpec& x = call.input(0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis("axis", call.attrs().Int("axis"), x.rank()));
  RETURN_IF_ERROR(CheckIndexable("x", x, axis));
  const AxisView view = AxisView::Of(x.shape, axis);
  if (view.length == 0 && view.outer * view.inner > 0) {
    return InvalidArgument("axis %d of x %s is empty, so it has no position to give", axis, x);
  }
  Dims dims = x.dims();
  dims.erase(dims.begin() + axis);
  return Plan{
      .outputs = {{DType::kInt32, dims}},
      .cost = kCostPerElement * static_cast<double>(x.num_elements()),
      .run = [=](RunContext& context) { return RunArgExtreme(context, extreme, view); },
  };
}

Kernel Declare(std::string_view name, Extreme extreme, std::string_view doc) {
  return {
      .name = name,
      .doc = doc,
      .inputs = {NumberInput("x", kReals)},
      .outputs = {{.name = "y", .stored_back = false}},
      .attrs = {{"axis", AttrType::kInt, 0, "The axis to search along."}},
      .example = "x=[[1,5,3],[4,2,6]] axis=1",
      .plan = [extreme](const CallSpec& call) { return PlanArgExtreme(call, extreme); },
  };
}

}  // namespace

std::vector<Kernel> ArgExtremeKernels() {
  return {
      Declare("ArgMax", Extreme::kLargest,
              "The position of the first largest element along an axis, as int32. Skips NaN."),
      Declare("ArgMin", Extreme::kSmallest,
              "The position of the first smallest element along an axis, as int32. Skips NaN."),
  };
}

}  // namespace tensord::reduce
