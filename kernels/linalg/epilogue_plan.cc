#include "kernels/linalg/epilogue_plan.h"

#include <algorithm>
#include <utility>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/rearrange.h"

namespace tensord::linalg {
namespace {

constexpr std::pair<std::string_view, Activation> kActivations[] = {
    {"linear", Activation::kLinear},   {"relu", Activation::kRelu},
    {"relu6", Activation::kRelu6},     {"elu", Activation::kElu},
    {"prelu", Activation::kSloped},    {"leakyrelu", Activation::kSloped},
    {"sigmoid", Activation::kSigmoid}, {"swish", Activation::kSwish},
    {"gelu", Activation::kGelu},       {"geluTanh", Activation::kGeluTanh}};

void MoveToEnd(Dims& values, int axis) {
  std::rotate(values.begin() + axis, values.begin() + axis + 1, values.end());
}

}  // namespace

Kernel WithEpilogue(Kernel kernel) {
  const bool promotes = kernel.inputs[0].role == Role::kNumber;
  for (const char* name : {"bias", "preluActivationWeights", "residual"}) {
    kernel.inputs.push_back(promotes
                                ? NumberInput(name, kRealsTo32, Arity::kOptional)
                                : Input{name, {DType::kFloat32}, Role::kData, Arity::kOptional});
  }
  Attr activation = {"activation", AttrType::kString, "linear", "Applied last."};
  for (const auto& [name, kind] : kActivations) activation.choices.push_back(name);
  kernel.attrs.push_back(std::move(activation));
  kernel.attrs.push_back(
      {"leakyreluAlpha", AttrType::kFloat, 0.2, "What leakyrelu multiplies negative values by."});
  return kernel;
}

absl::StatusOr<EpiloguePlan::Operand> EpiloguePlan::PlanOperand(std::string_view name, int input,
                                                                const TensorSpec& spec,
                                                                const Shape& output,
                                                                int channel_axis) {
  // A vector runs along the channels, wherever they are.
  Dims given = spec.dims();
  if (spec.rank() == 1) given.resize(output.rank() - channel_axis, 1);
  const absl::StatusOr<Shape> broadcast = Broadcast(given, output);
  if (!broadcast.ok() || *broadcast != output) {
    return InvalidArgument("%s must broadcast to the output's shape %s, got %s", name, output,
                           spec);
  }

  Operand operand = {
      .input = input, .dims = output.dims(), .strides = BroadcastStrides(given, output.rank())};
  MoveToEnd(operand.dims, channel_axis);
  MoveToEnd(operand.strides, channel_axis);
  operand.per_channel = std::all_of(operand.strides.begin(), operand.strides.end() - 1,
                                    [](int64_t stride) { return stride == 0; });
  if (operand.per_channel) {
    operand.dims = {operand.dims.back()};
    operand.strides = {operand.strides.back()};
  }
  operand.needs_expanding = !IsDense(operand.dims, operand.strides);
  return operand;
}

absl::StatusOr<EpiloguePlan> EpiloguePlan::Make(const CallSpec& call, const Shape& output,
                                                int channel_axis, int bias_input) {
  const int slope_input = bias_input + 1;
  const int residual_input = bias_input + 2;
  EpiloguePlan finish;
  finish.channels_ = output.dim(channel_axis);
  if (const TensorSpec* bias = call.optional_input(bias_input)) {
    ASSIGN_OR_RETURN(finish.bias_, PlanOperand("bias", bias_input, *bias, output, channel_axis));
  }
  if (const TensorSpec* residual = call.optional_input(residual_input)) {
    RETURN_IF_ERROR(CheckHasShape("residual", *residual, output));
    ASSIGN_OR_RETURN(finish.residual_,
                     PlanOperand("residual", residual_input, *residual, output, channel_axis));
  }

  const std::string& activation = call.attrs().String("activation");
  for (const auto& [name, kind] : kActivations) {
    if (name == activation) finish.activation_ = kind;
  }
  if (activation == "leakyrelu") {
    finish.leaky_slope_ = static_cast<float>(call.attrs().Float("leakyreluAlpha"));
  } else if (activation == "prelu") {
    const TensorSpec* weights = call.optional_input(slope_input);
    if (weights == nullptr) {
      return InvalidArgument("activation \"prelu\" needs the input preluActivationWeights");
    }
    ASSIGN_OR_RETURN(finish.slope_, PlanOperand("preluActivationWeights", slope_input, *weights,
                                                output, channel_axis));
  }
  return finish;
}

int64_t EpiloguePlan::scratch_bytes() const {
  int64_t elements = leaky_slope_ ? channels_ : 0;
  for (const auto* operand : {&bias_, &residual_, &slope_}) {
    if (operand->has_value() && (*operand)->needs_expanding) {
      elements = SaturatingAdd(elements, Shape((*operand)->dims).num_elements());
    }
  }
  return SaturatingMul(elements, sizeof(float));
}

absl::StatusOr<EpiloguePlan::Bound> EpiloguePlan::Bind(const RunContext& context) const {
  Bound bound = {.epilogue = {.activation = activation_}};
  const auto bind = [&](const std::optional<Operand>& operand,
                        Epilogue::Operand& target) -> absl::Status {
    if (!operand) return absl::OkStatus();
    const Tensor* values = &context.input(operand->input);
    if (operand->needs_expanding) {
      ASSIGN_OR_RETURN(Tensor expanded,
                       Rearranged(context, *values, operand->dims, operand->strides));
      values = &bound.expanded.emplace_back(std::move(expanded));
    }
    target = {values->data<float>(), operand->per_channel ? 0 : channels_};
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(bind(bias_, bound.epilogue.bias));
  RETURN_IF_ERROR(bind(residual_, bound.epilogue.residual));
  RETURN_IF_ERROR(bind(slope_, bound.epilogue.slope));
  if (leaky_slope_) {
    ASSIGN_OR_RETURN(Tensor slopes, context.Temporary({DType::kFloat32, {channels_}}));
    float* values = slopes.mutable_data<float>();
    RETURN_IF_ERROR(
        context.ParallelFor(channels_, CopyCost(sizeof(float)), [&](int64_t begin, int64_t end) {
          std::fill(values + begin, values + end, *leaky_slope_);
        }));
    bound.epilogue.slope = {values, 0};
    bound.expanded.push_back(std::move(slopes));
  }
  return bound;
}

}  // namespace tensord::linalg
