// Kernels that reorder or repeat all of a tensor's elements.

#include <bitset>
#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/layout/family.h"
#include "kernels/layout/planning.h"

namespace tensord::layout {
namespace {

using AxisSet = std::bitset<kMaxRank>;

absl::StatusOr<Plan> PlanTranspose(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  Dims perm;
  if (call.attrs().Has("perm")) {
    perm = call.attrs().Ints("perm");
  } else {
    for (int axis = x.rank() - 1; axis >= 0; --axis) perm.push_back(axis);
  }
  RETURN_IF_ERROR(CheckOnePerAxis("perm", std::ssize(perm), x));
  AxisSet seen;
  for (int64_t& axis : perm) {
    ASSIGN_OR_RETURN(axis, ResolveAxis("perm", axis, x.rank()));
    if (seen[axis]) return InvalidArgument("perm must name each axis once, got %d twice", axis);
    seen.set(axis);
  }
  return CopyPlan(x, {x.dtype, Permuted(x.shape, perm)}, Transposition(x, perm));
}

Plan ReversePlan(const TensorSpec& x, AxisSet reversed) {
  const Placement dense = {x.shape.Strides()};
  Placement source = dense;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (!reversed[axis]) continue;
    source.offset += (x.dim(axis) - 1) * dense.strides[axis];
    source.strides[axis] = -dense.strides[axis];
  }
  return CopyPlan(x, x, {ElementBytes(x.dtype), x.dims(), source, dense});
}

absl::StatusOr<Plan> PlanReverse(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  if (!call.attrs().Has("dims")) return ReversePlan(x, AxisSet().set());
  AxisSet reversed;
  for (int64_t dim : call.attrs().Ints("dims")) {
    ASSIGN_OR_RETURN(const int axis, ResolveAxis("dims", dim, x.rank()));
    reversed.flip(axis);
  }
  return ReversePlan(x, reversed);
}

absl::StatusOr<Plan> PlanFlipLeftRight(const CallSpec& call) {
  constexpr int kWidthAxis = 2;
  RETURN_IF_ERROR(CheckRank("image", call.input(0), 4));
  return ReversePlan(call.input(0), AxisSet().set(kWidthAxis));
}

absl::StatusOr<Plan> PlanTile(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  const Dims reps = call.attrs().Ints("reps");
  RETURN_IF_ERROR(CheckOnePerAxis("reps", std::ssize(reps), x));
  Dims dims = x.dims();
  for (int axis = 0; axis < x.rank(); ++axis) dims[axis] = SaturatingMul(dims[axis], reps[axis]);
  const TensorSpec y = {x.dtype, dims};
  RETURN_IF_ERROR(WithContext(CheckShape(y.shape), "reps"));

  // Each axis of y is two: which repeat, and where in x.
  const Dims x_strides = x.shape.Strides();
  const Dims y_strides = y.shape.Strides();
  Dims sizes;
  Placement source;
  Placement target;
  for (int axis = 0; axis < x.rank(); ++axis) {
    sizes.insert(sizes.end(), {reps[axis], x.dim(axis)});
    source.strides.insert(source.strides.end(), {0, x_strides[axis]});
    target.strides.insert(target.strides.end(),
                          {SaturatingMul(x.dim(axis), y_strides[axis]), y_strides[axis]});
  }
  return CopyPlan(x, y, {ElementBytes(x.dtype), sizes, source, target});
}

}  // namespace

void AddRearrangeKernels(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "Transpose",
      .doc = "Reorders the axes of x: axis i of the result is axis perm[i] of x.",
      .inputs = {{"x"}},
      .attrs = {{"perm", AttrType::kInts, kNullAttr, "The axes in reverse order, unless given."}},
      .example = "x=[[1,2,3],[4,5,6]] perm=[1,0]",
      .plan = PlanTranspose,
  });
  kernels.push_back({
      .name = "Reverse",
      .doc = "Reverses the order of the elements along some axes.",
      .inputs = {{"x"}},
      .attrs = {{"dims", AttrType::kInts, kNullAttr, "The axes to reverse; all, unless given."}},
      .example = "x=[[1,2,3],[4,5,6]] dims=[1]",
      .plan = PlanReverse,
  });
  kernels.push_back({
      .name = "FlipLeftRight",
      .doc = "Mirrors images of shape [batch, height, width, channels] along their width.",
      .inputs = {{"image"}},
      .example = "image=float32[1,2,2,1]:[1,2,3,4]",
      .plan = PlanFlipLeftRight,
  });
  kernels.push_back({
      .name = "Tile",
      .doc = "Repeats x along each axis.",
      .inputs = {{"x"}},
      .attrs = {{"reps", AttrType::kInts, std::nullopt, "The number of copies on each axis.", 0}},
      .example = "x=[[1,2],[3,4]] reps=[1,2]",
      .plan = PlanTile,
  });
}

}  // namespace tensord::layout
