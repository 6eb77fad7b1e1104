// Kernels that work on shapes alone.

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/core/convert.h"
#include "kernels/core/status_macros.h"
#include "kernels/layout/family.h"
#include "kernels/layout/planning.h"

namespace tensord::layout {
namespace {

absl::StatusOr<Plan> PlanIdentity(const CallSpec& call) { return Plan::View(call.input(0)); }

absl::StatusOr<Plan> PlanReshape(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  ASSIGN_OR_RETURN(Shape shape, InferShape("shape", call.attrs().Ints("shape"), x.shape));
  return Plan::View({x.dtype, std::move(shape)});
}

absl::StatusOr<Plan> PlanExpandDims(const CallSpec& call) {
  const TensorSpec& input = call.input(0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis("dim", call.attrs().Int("dim"), input.rank() + 1));
  return Plan::View({input.dtype, WithNewAxis(input.shape, axis, 1)});
}

absl::StatusOr<Shape> ReadShape(std::string_view name, const Tensor& sizes) {
  Dims dims(sizes.num_elements());
  ConvertElements(sizes.dtype(), sizes.data(), DType::kInt64, dims.data(), sizes.num_elements());
  Shape shape = std::move(dims);
  RETURN_IF_ERROR(WithContext(CheckShape(shape), name));
  return shape;
}

absl::Status RunBroadcastArgs(RunContext& context) {
  ASSIGN_OR_RETURN(const Shape s0, ReadShape("s0", context.input(0)));
  ASSIGN_OR_RETURN(const Shape s1, ReadShape("s1", context.input(1)));
  ASSIGN_OR_RETURN(const Shape both, Broadcast(s0, s1));
  Tensor& y = context.output();
  ConvertElements(DType::kInt64, both.dims().data(), y.dtype(), y.mutable_data(), both.rank());
  return absl::OkStatus();
}

absl::StatusOr<Plan> PlanBroadcastArgs(const CallSpec& call) {
  const TensorSpec& s0 = call.input(0);
  const TensorSpec& s1 = call.input(1);
  RETURN_IF_ERROR(CheckRank("s0", s0, 1));
  RETURN_IF_ERROR(CheckRank("s1", s1, 1));
  const int64_t rank = std::max(s0.dim(0), s1.dim(0));
  if (rank > kMaxRank) {
    return InvalidArgument("s0 %s and s1 %s may have at most %d sizes each", s0, s1, kMaxRank);
  }
  ASSIGN_OR_RETURN(const DType dtype, Promote(s0.dtype, s1.dtype));
  return Plan{.outputs = {{dtype, {rank}}}, .run = RunBroadcastArgs};
}

}  // namespace

void AddShapeKernels(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "Identity",
      .doc = "Returns x, without a copy.",
      .inputs = {{"x"}},
      .example = "x=[1,2,3]",
      .plan = PlanIdentity,
  });
  kernels.push_back({
      .name = "Reshape",
      .doc = "The elements of x under another shape, without a copy.",
      .inputs = {{"x"}},
      .attrs = {{.name = "shape",
                 .type = AttrType::kInts,
                 .doc = "One size may be -1, and takes what is left."}},
      .example = "x=[1,2,3,4,5,6] shape=[2,-1]",
      .plan = PlanReshape,
  });
  kernels.push_back({
      .name = "ExpandDims",
      .doc = "Adds an axis of size 1, without a copy.",
      .inputs = {{"input"}},
      .attrs = {{"dim", AttrType::kInt, 0, "The position of the new axis in the result."}},
      .example = "input=[1,2,3] dim=1",
      .plan = PlanExpandDims,
  });
  kernels.push_back({
      .name = "BroadcastArgs",
      .doc = "The shape that the shapes s0 and s1 broadcast to.",
      .inputs = {{.name = "s0", .dtypes = kIndexTypes, .values_matter = ValuesMatter::kAlways},
                 {.name = "s1", .dtypes = kIndexTypes, .values_matter = ValuesMatter::kAlways}},
      .example = "s0=int32:[2,1] s1=int32:[3]",
      .plan = PlanBroadcastArgs,
  });
}

}  // namespace tensord::layout
