// The inputs and attributes that the fused kernels share, and how they become an Epilogue.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/linalg/epilogue.h"

namespace tensord::linalg {

// Adds the inputs `bias`, `preluActivationWeights` and `residual`, and the attributes of the
// activation, to a kernel.
Kernel WithEpilogue(Kernel kernel);

// The plan of an epilogue. The default does nothing.
class EpiloguePlan {
 public:
  // An epilogue, and the memory that it reads.
  struct Bound {
    Epilogue epilogue;
    std::vector<Tensor> expanded;
  };

  // `output` is the caller's shape. The epilogue runs with `channel_axis` moved to the end.
  static absl::StatusOr<EpiloguePlan> Make(const CallSpec& call, const Shape& output,
                                           int channel_axis, int bias_input = 2);

  bool does_nothing() const { return !bias_ && !residual_ && activation_ == Activation::kLinear; }

  int64_t scratch_bytes() const;

  absl::StatusOr<Bound> Bind(const RunContext& context) const;

 private:
  struct Operand {
    int input;
    bool per_channel;  // Else it has a value for each element.
    bool needs_expanding;
    Dims dims;  // As the epilogue reads it.
    Dims strides;
  };

  static absl::StatusOr<Operand> PlanOperand(std::string_view name, int input,
                                             const TensorSpec& spec, const Shape& output,
                                             int channel_axis);

  std::optional<Operand> bias_;
  std::optional<Operand> residual_;
  std::optional<Operand> slope_;
  std::optional<float> leaky_slope_;
  Activation activation_ = Activation::kLinear;
  int64_t channels_ = 0;
};

}  // namespace tensord::linalg
