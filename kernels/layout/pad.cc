// PadV2 and MirrorPad.

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/layout/family.h"
#include "kernels/layout/padding.h"
#include "kernels/layout/planning.h"

namespace tensord::layout {
namespace {

absl::StatusOr<Margins> ReadPaddings(const CallSpec& call) {
  Margins margins = call.attrs().IntPairs("paddings");
  RETURN_IF_ERROR(CheckOnePerAxis("paddings", std::ssize(margins), call.input(0)));
  return margins;
}

absl::StatusOr<Plan> PadPlan(const TensorSpec& x, const Margins& margins, BorderSource source,
                             Tensor constant = {}) {
  TensorSpec y = {x.dtype, PaddedShape(x.shape, margins)};
  RETURN_IF_ERROR(WithContext(CheckShape(y.shape), "paddings"));
  if (y == x) return Plan::View(x);
  Padding padding(x, margins, source);
  return Plan{
      .outputs = {std::move(y)},
      .cost = padding.cost(),
      .run = [padding = std::move(padding), constant = std::move(constant)](RunContext& context) {
        return padding.Run(context, context.input(0),
                           constant.has_value() ? constant.data() : nullptr, context.output());
      }};
}

absl::StatusOr<Plan> PlanPad(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  ASSIGN_OR_RETURN(const Margins margins, ReadPaddings(call));
  ASSIGN_OR_RETURN(Tensor constant, ScalarTensor(call.attrs(), "constantValue", x.dtype));
  return PadPlan(x, margins, BorderSource::kConstant, std::move(constant));
}

absl::StatusOr<Plan> PlanMirrorPad(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  ASSIGN_OR_RETURN(const Margins margins, ReadPaddings(call));
  const std::string& mode = call.attrs().String("mode");
  const bool reflects = mode == "reflect";
  for (int axis = 0; axis < x.rank(); ++axis) {
    const auto [before, after] = margins[axis];
    const int64_t most = std::max<int64_t>(0, x.dim(axis) - (reflects ? 1 : 0));
    if (std::max(before, after) > most) {
      return InvalidArgument("paddings[%d] must be at most %d for x %s in mode %s, got [%d,%d]",
                             axis, most, x, mode, before, after);
    }
  }
  return PadPlan(x, margins, reflects ? BorderSource::kReflect : BorderSource::kSymmetric);
}

}  // namespace

void AddPadKernels(std::vector<Kernel>& kernels) {
  const Attr paddings = {"paddings", AttrType::kIntPairs, std::nullopt,
                         "How many elements to add before and after each axis.", 0};
  kernels.push_back({
      .name = "PadV2",
      .doc = "Surrounds x with a constant.",
      .inputs = {{"x"}},
      .attrs = {paddings,
                {"constantValue", AttrType::kScalar, kNullAttr,
                 "Zero, false or the empty string, unless given."}},
      .example = "x=[[1,2],[3,4]] paddings=[[1,0],[0,2]] constantValue=9",
      .plan = PlanPad,
  });
  kernels.push_back({
      .name = "MirrorPad",
      .doc = "Surrounds x with its mirror image.",
      .inputs = {{"x"}},
      .attrs = {paddings,
                {.name = "mode",
                 .type = AttrType::kString,
                 .doc = "symmetric repeats the outermost elements; reflect does not.",
                 .choices = {"reflect", "symmetric"}}},
      .example = "x=[[1,2,3],[4,5,6]] paddings=[[1,0],[2,1]] mode=reflect",
      .plan = PlanMirrorPad,
  });
}

}  // namespace tensord::layout
