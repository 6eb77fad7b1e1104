#pragma once

#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "kernels/core/arguments.h"
#include "kernels/core/kernel.h"
#include "kernels/core/run_context.h"
#include "kernels/core/tensor.h"

namespace tensord {

using Tensors = absl::InlinedVector<Tensor, 2>;

// A plan, with what every kernel needs around it: it converts the inputs that have a role,
// allocates or reuses the outputs, stores results back in the caller's types and copies strings'
// characters. Immutable, so it may run on several threads at once.
class Step {
 public:
  // As the caller gets them. Unless shapes_known(), only the dtypes hold.
  std::span<const TensorSpec> outputs() const { return outputs_; }
  bool shapes_known() const { return shapes_known_; }

  const Plan& plan() const { return plan_; }
  Nanoseconds cost() const { return cost_; }

  // Whether the one output shares the first input's buffer.
  bool is_view() const { return plan_.run == nullptr && !converts_; }

  // Whether Run can write the outputs into memory that its caller has laid out.
  bool can_place_outputs() const;

  // Whether the first output takes over that flat input's buffer, if Run gets the only reference.
  bool CanOverwrite(int input) const;

  // What a run charges beyond its outputs, as far as the plan can tell.
  int64_t TemporaryBytes(int workers) const;

  // `inputs` are in flat order and have the planned specs. They are consumed. There is an
  // entry in `outputs` for each; one that has a tensor is written there.
  absl::Status Run(const Environment& environment, std::span<Tensor> inputs,
                   std::span<Tensor> outputs) const;
  absl::StatusOr<Tensors> Run(const Environment& environment, std::span<Tensor> inputs) const;

  // For a plan with a shared pass, instead of Run: makes the outputs for that to write.
  absl::StatusOr<RunContext> Open(const Environment& environment, std::span<const Tensor> inputs,
                                  std::span<Tensor> outputs) const;

 private:
  friend class KernelCall;

  Step() = default;

  // Derives the other members from the plan and the outputs. `given` are the inputs as the caller
  // has them, and `seen` as the kernel does.
  void Prepare(std::span<const TensorSpec> given, std::span<const TensorSpec> seen);

  absl::Status AllocateOutputs(const AccountPtr& account, std::span<const Tensor> inputs,
                               std::span<Tensor> outputs) const;
  absl::Status Compute(const Environment& environment, std::span<const Tensor> inputs,
                       std::span<Tensor> outputs) const;

  Plan plan_;
  InputLayout layout_;
  absl::InlinedVector<DType, 4> input_dtypes_;  // As the kernel sees them, if it converts.
  absl::InlinedVector<TensorSpec, 1> outputs_;
  absl::InlinedVector<int, 2> overwritable_;
  int64_t conversion_bytes_ = 0;
  Nanoseconds cost_ = 0;
  bool shapes_known_ = true;
  bool values_matter_ = false;
  bool converts_ = false;
};

}  // namespace tensord
