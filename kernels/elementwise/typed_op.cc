#include "kernels/elementwise/typed_op.h"

#include <cstdint>
#include <cstring>
#include <string_view>

#include "kernels/core/convert.h"
#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

using elementwise::OpInfo;

// The type in which operands that promote to `promoted` meet, before any widening.
DType MeetingType(const OpInfo& info, DType promoted) {
  if (info.is_fractional()) return Fractional(promoted);
  if (promoted == DType::kBool && !info.types.contains(DType::kBool)) return DType::kInt32;
  return promoted;
}

DType ComputeType(const OpInfo& info, DType meeting) {
  return info.types.contains(meeting) ? meeting : Widen(meeting);
}

// For integers it saturates at the ends of `meeting`, so that storing it back does not wrap.
ElementwiseOp::Constant ReadParameter(const Attrs& attrs, std::string_view name, DType meeting,
                                      DType compute) {
  alignas(double) ElementwiseOp::Constant constant = {};
  const int64_t* exact = attrs.Value(name).get_if<int64_t>();
  if (exact != nullptr && meeting == DType::kInt64) {
    std::memcpy(constant.data(), exact, sizeof(*exact));
    return constant;
  }
  const double value = attrs.Float(name);
  const DType range = kIntegers.contains(meeting) ? meeting : compute;
  alignas(double) ElementwiseOp::Constant in_range = {};
  ConvertElements(DType::kFloat64, &value, range, in_range.data(), 1);
  ConvertElements(range, in_range.data(), compute, constant.data(), 1);
  return constant;
}

absl::Status CheckBounds(const OpInfo& info, const Attrs& attrs) {
  const std::string_view low = info.parameters[0].name;
  const std::string_view high = info.parameters[1].name;
  if (attrs.Float(low) <= attrs.Float(high)) return absl::OkStatus();
  return InvalidArgument("%s must be at most %s, got %s and %s", low, high,
                         attrs.Value(low).ToString(), attrs.Value(high).ToString());
}

}  // namespace

DTypeSet ElementwiseOp::AcceptedTypes(const OpInfo& info) {
  if (info.only_these_types) return info.types;
  DTypeSet accepted;
  for (DType dtype : kAllDTypes) {
    if (info.types.contains(ComputeType(info, MeetingType(info, dtype)))) {
      accepted = accepted | DTypeSet{dtype};
    }
  }
  return accepted;
}

absl::StatusOr<ElementwiseOp> ElementwiseOp::Make(const elementwise::Op& op,
                                                  std::span<const TensorSpec> inputs,
                                                  const Attrs& attrs) {
  const OpInfo& info = op.info;
  DType promoted = inputs.back().dtype;
  if (const size_t first = info.has_condition ? 1 : 0; inputs[first].dtype != promoted) {
    const absl::StatusOr<DType> both = Promote(inputs[first].dtype, promoted);
    if (!both.ok()) {
      return WithContext(both.status(), absl::StrFormat("%s and %s", info.inputs[first],
                                                        info.inputs[inputs.size() - 1]));
    }
    promoted = *both;
  }
  const DType meeting = MeetingType(info, promoted);
  const DType compute = ComputeType(info, meeting);
  const elementwise::Loop& loop = op.loop(compute);

  // Wider types have fewer lanes, and mostly slower methods.
  const double slowness = compute == DType::kFloat32 ? 1 : 4;
  ElementwiseOp typed = {.loop = loop,
                         .compute = compute,
                         .result = loop.result == compute ? meeting : loop.result,
                         .has_condition = info.has_condition,
                         .can_fail = info.divides && (kIntegers | kUint64s).contains(compute),
                         .cost = slowness * (info.nanoseconds + 0.03)};
  if (info.has_bounds) RETURN_IF_ERROR(CheckBounds(info, attrs));
  for (const elementwise::Parameter& parameter :
       std::span(info.parameters).first(info.num_parameters())) {
    typed.parameters.push_back(ReadParameter(attrs, parameter.name, meeting, compute));
  }
  return typed;
}

}  // namespace tensord
