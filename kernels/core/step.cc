#include "kernels/core/step.h"

#include <algorithm>
#include <utility>

#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

// What an allocation and the calls around a kernel take.
constexpr Nanoseconds kCostPerTensor = 50;

bool MayOverwrite(const Tensor& tensor) {
  return tensor.buffer().use_count() == 1 && !tensor.buffer()->borrowed();
}

}  // namespace

void Step::Prepare(std::span<const TensorSpec> given, std::span<const TensorSpec> seen) {
  cost_ = plan_.cost + kCostPerTensor * static_cast<double>(given.size() + outputs_.size());
  const auto count_conversion = [&](const TensorSpec& outer, const TensorSpec& inner) {
    if (outer.dtype == inner.dtype) return;
    converts_ = true;
    conversion_bytes_ = SaturatingAdd(conversion_bytes_, Buffer::Footprint(inner.bytes()));
    cost_ += CopyCost(outer.bytes()) + CopyCost(inner.bytes());
  };
  for (size_t i = 0; i < given.size(); ++i) count_conversion(given[i], seen[i]);
  for (size_t i = 0; i < outputs_.size(); ++i) count_conversion(outputs_[i], plan_.outputs[i]);
  if (converts_) {
    for (const TensorSpec& spec : seen) input_dtypes_.push_back(spec.dtype);
    plan_.elementwise = nullptr;
    plan_.part_at = std::nullopt;
    plan_.shared_pass = nullptr;
  }
  for (int input : plan_.in_place) {
    const TensorSpec& output = plan_.outputs[0];
    if (shapes_known_ && seen[input].bytes() == output.bytes() &&
        seen[input].dtype != DType::kString && output.dtype != DType::kString) {
      overwritable_.push_back(input);
    }
  }
}

bool Step::can_place_outputs() const {
  return shapes_known_ && plan_.run != nullptr &&
         std::ranges::equal(outputs_, plan_.outputs, [](const auto& given, const auto& computed) {
           return given.dtype == computed.dtype && given.dtype != DType::kString;
         });
}

bool Step::CanOverwrite(int input) const {
  return !converts_ && std::ranges::count(overwritable_, input) > 0;
}

int64_t Step::TemporaryBytes(int workers) const {
  const auto footprint = [](int64_t bytes) { return bytes > 0 ? Buffer::Footprint(bytes) : 0; };
  return SaturatingAdd(SaturatingAdd(conversion_bytes_, footprint(plan_.scratch_bytes)),
                       SaturatingMul(workers, footprint(plan_.scratch_bytes_per_worker)));
}

absl::Status Step::AllocateOutputs(const AccountPtr& account, std::span<const Tensor> inputs,
                                   std::span<Tensor> outputs) const {
  const auto* reused =
      std::ranges::find_if(overwritable_, [&](int input) { return MayOverwrite(inputs[input]); });
  if (reused != overwritable_.end() && !outputs[0].has_value()) {
    outputs[0] = inputs[*reused].As(plan_.outputs[0]);
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].has_value()) continue;
    ASSIGN_OR_RETURN(outputs[i], Tensor::Allocate(plan_.outputs[i], account));
  }
  return absl::OkStatus();
}

absl::Status Step::Compute(const Environment& environment, std::span<const Tensor> inputs,
                           std::span<Tensor> outputs) const {
  if (plan_.run == nullptr) {
    outputs[0] = inputs[0].As(plan_.outputs[0]);
    return absl::OkStatus();
  }
  if (shapes_known_) {
    RETURN_IF_ERROR(AllocateOutputs(environment.account, inputs, outputs));
    const auto is_empty = [](const Tensor& output) { return output.num_elements() == 0; };
    if (!values_matter_ && std::ranges::all_of(outputs, is_empty)) return absl::OkStatus();
  }
  RunContext context(environment, inputs, layout_, plan_.outputs, outputs);
  RETURN_IF_ERROR(plan_.run(context));
  for (Tensor& output : outputs) {
    if (!output.has_value()) return absl::InternalError("the kernel left out an output");
    if (output.dtype() == DType::kString) RETURN_IF_ERROR(output.OwnStrings(environment.account));
  }
  return absl::OkStatus();
}

absl::Status Step::Run(const Environment& environment, std::span<Tensor> inputs,
                       std::span<Tensor> outputs) const {
  for (size_t i = 0; i < input_dtypes_.size(); ++i) {
    ASSIGN_OR_RETURN(inputs[i], Convert(environment, inputs[i], input_dtypes_[i]));
  }
  RETURN_IF_ERROR(Compute(environment, inputs, outputs));
  for (Tensor& input : inputs) input = Tensor();
  for (size_t i = 0; converts_ && i < outputs.size(); ++i) {
    ASSIGN_OR_RETURN(outputs[i], Convert(environment, outputs[i], outputs_[i].dtype));
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensors> Step::Run(const Environment& environment, std::span<Tensor> inputs) const {
  Tensors outputs(outputs_.size());
  RETURN_IF_ERROR(Run(environment, inputs, std::span(outputs)));
  return outputs;
}

absl::StatusOr<RunContext> Step::Open(const Environment& environment,
                                      std::span<const Tensor> inputs,
                                      std::span<Tensor> outputs) const {
  RETURN_IF_ERROR(AllocateOutputs(environment.account, inputs, outputs));
  return RunContext(environment, inputs, layout_, plan_.outputs, outputs);
}

}  // namespace tensord
