// Kernels whose result is all, or nearly all, one value.

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/layout/family.h"
#include "kernels/layout/planning.h"

namespace tensord::layout {
namespace {

Plan FillPlan(TensorSpec y, Tensor value) {
  const Nanoseconds cost = CopyCost(y.bytes());
  return {.outputs = {std::move(y)},
          .cost = cost,
          .run = [value = std::move(value)](RunContext& context) {
            return FillWith(context, value.data(), context.output());
          }};
}

absl::StatusOr<Plan> PlanFill(const CallSpec& call) {
  const Attrs& attrs = call.attrs();
  const DType dtype = attrs.Has("dtype") ? attrs.Type("dtype") : NaturalDType(attrs.Value("value"));
  ASSIGN_OR_RETURN(Tensor value, ScalarTensor(attrs, "value", dtype));
  return FillPlan({dtype, attrs.Ints("shape")}, std::move(value));
}

absl::StatusOr<Plan> PlanOnesLike(const CallSpec& call) {
  ASSIGN_OR_RETURN(Tensor one, One(call.input(0).dtype));
  Plan plan = FillPlan(call.input(0), std::move(one));
  plan.in_place = {0};
  return plan;
}

absl::Status ZeroOutput(RunContext& context) {
  return context.Zero(context.output().mutable_data(), context.output().bytes());
}

absl::StatusOr<Plan> PlanZerosLike(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  return Plan{.outputs = {x}, .cost = CopyCost(x.bytes()), .run = ZeroOutput, .in_place = {0}};
}

absl::StatusOr<Plan> PlanDiag(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  Dims dims = x.dims();
  dims.insert(dims.end(), x.dims().begin(), x.dims().end());
  const TensorSpec y = {x.dtype, dims};
  RETURN_IF_ERROR(CheckShape(y.shape));
  const int64_t count = x.num_elements();
  const StridedCopy diagonal(ElementBytes(x.dtype), {count}, {{1}}, {{count + 1}});
  return Plan{.outputs = {y}, .cost = CopyCost(y.bytes()), .run = [diagonal](RunContext& context) {
                RETURN_IF_ERROR(ZeroOutput(context));
                return diagonal.Run(context, context.input(0).data(),
                                    context.output().mutable_data());
              }};
}

}  // namespace

DType NaturalDType(const AttrValue& value) {
  if (value.get_if<std::string>() != nullptr) return DType::kString;
  return value.get_if<bool>() != nullptr ? DType::kBool : DType::kFloat32;
}

void AddFillKernels(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "Fill",
      .doc = "A tensor with one value in every element.",
      .attrs = {{"shape", AttrType::kInts, std::nullopt, "The shape of the result.", 0},
                {"value", AttrType::kScalar, std::nullopt, "Converted to dtype, as by Cast."},
                {"dtype", AttrType::kDType, kNullAttr,
                 "float32, bool or string, after the value, unless given."}},
      .example = "shape=[2,3] value=7 dtype=int32",
      .plan = PlanFill,
  });
  kernels.push_back({
      .name = "OnesLike",
      .doc = "Ones, in the dtype and shape of x.",
      .inputs = {{"x", kNumbers | DTypeSet{DType::kUint64}}},
      .example = "x=[[1,2],[3,4]]",
      .plan = PlanOnesLike,
  });
  kernels.push_back({
      .name = "ZerosLike",
      .doc = "Zeros or empty strings, in the dtype and shape of x.",
      .inputs = {{"x"}},
      .example = "x=[[1,2],[3,4]]",
      .plan = PlanZerosLike,
  });
  kernels.push_back({
      .name = "Diag",
      .doc = "A tensor with the axes of x twice over, which has x on its diagonal and zeros "
             "elsewhere.",
      .inputs = {{"x"}},
      .example = "x=[1,2,3]",
      .plan = PlanDiag,
  });
}

}  // namespace tensord::layout
