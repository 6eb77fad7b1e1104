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

absl::StatusOr<Plan> PlanShape(const CallSpec& call) {
  const auto run = [](RunContext& context) {
    std::ranges::copy(context.input(0).shape().dims(), context.output().mutable_data<int64_t>());
    return absl::OkStatus();
  };
  return Plan{.outputs = {{DType::kInt64, {call.input(0).rank()}}}, .run = run};
}

absl::StatusOr<Plan> PlanBroadcastTo(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  const Shape wanted = call.attrs().Ints("shape");
  RETURN_IF_ERROR(WithContext(CheckShape(wanted), "shape"));
  ASSIGN_OR_RETURN(const Shape shape, Broadcast(x.shape, wanted));
  RETURN_IF_ERROR(CheckShape(shape));
  return CopyPlan(x, {x.dtype, shape}, Broadcasting(x, shape));
}

// The sizes, after as many ones as make `rank` of them.
Dims ReadSizes(const Tensor& sizes, int64_t rank) {
  Dims dims(rank, 1);
  ConvertElements(sizes.dtype(), sizes.data(), DType::kInt64,
                  dims.data() + rank - sizes.num_elements(), sizes.num_elements());
  return dims;
}

// A negative size stands for an unknown one, and is treated like any other.
absl::Status RunBroadcastArgs(RunContext& context) {
  Tensor& y = context.output();
  const int64_t rank = y.num_elements();
  const Dims s0 = ReadSizes(context.input(0), rank);
  Dims both = ReadSizes(context.input(1), rank);
  for (int64_t axis = 0; axis < rank; ++axis) {
    if (both[axis] == 1) both[axis] = s0[axis];
    if (s0[axis] != 1 && s0[axis] != both[axis]) {
      return InvalidArgument("s0 and s1 do not broadcast: axis %d has sizes %d and %d", axis - rank,
                             s0[axis], both[axis]);
    }
  }
  ConvertElements(DType::kInt64, both.data(), y.dtype(), y.mutable_data(), rank);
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
      .name = "Shape",
      .doc = "The sizes of x, as int64. In a graph, arithmetic on them costs a call nothing.",
      .inputs = {{"x"}},
      .example = "x=[[1,2,3],[4,5,6]]",
      .plan = PlanShape,
  });
  kernels.push_back({
      .name = "BroadcastTo",
      .doc = "x, repeated to the shape that its own and `shape` broadcast to.",
      .inputs = {{"x"}},
      .attrs = {{"shape", AttrType::kInts, std::nullopt, "A size of 1 keeps that of x.", 0}},
      .example = "x=[1,2,3] shape=[2,1]",
      .plan = PlanBroadcastTo,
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
