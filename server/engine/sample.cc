#include "server/engine/sample.h"

#include <cmath>
#include <numbers>

#include "kernels/core/convert.h"
#include "kernels/core/status_macros.h"

namespace tensord {

absl::StatusOr<Tensor> SampleTensor(const TensorSpec& spec, Sample sample,
                                    const Environment& environment) {
  constexpr Nanoseconds kCostPerElement = 20;
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(spec, environment.account));
  if (spec.dtype == DType::kString) return tensor;
  const auto fill = [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) {
      const double spread = static_cast<double>(i) * std::numbers::phi;
      const double typical = kFloats.contains(spec.dtype) ? spread - std::floor(spread) : 1;
      const double value = sample == Sample::kZeros ? 0 : typical;
      ConvertElements(DType::kFloat64, &value, spec.dtype,
                      tensor.mutable_data() + i * ElementBytes(spec.dtype), 1);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(environment.pool.ParallelFor(spec.num_elements(), kCostPerElement,
                                               environment.cancellation, fill));
  return tensor;
}

}  // namespace tensord
