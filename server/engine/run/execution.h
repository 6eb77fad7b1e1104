#pragma once

#include <memory>
#include <span>

#include "absl/container/inlined_vector.h"
#include "server/engine/run/executable.h"

namespace tensord {

// One run of a program, which can be taken a node at a time. Errors name the node. It is over after
// one.
class Execution {
 public:
  // Consumes `inputs`. The other two must outlive it.
  Execution(const Invocation& invocation, const Environment& environment, std::span<Tensor> inputs);

  const Invocation& invocation() const { return invocation_; }

  // The index of the next node.
  int position() const { return position_; }

  // Between nodes these let other calls by, and check for cancellation.
  absl::Status RunUntil(int position);
  absl::StatusOr<Tensors> Finish();

  // The next node in three moves. Compute consumes its inputs.
  absl::Status Load();
  absl::Status Compute();
  void Store();

  // Between Load and Store. A control has no step.
  const Step* step() const { return bound().step.get(); }
  std::span<const Tensor> inputs() const { return inputs_; }
  std::span<const Tensor> outputs() const { return outputs_; }

  // For a shared pass, which then does what Compute would.
  absl::StatusOr<RunContext> Open();

 private:
  const Node& node() const { return program_.nodes[position_]; }
  const Binding::BoundNode& bound() const {
    return binding_->nodes[position_ - program_.stages[stage_].begin];
  }

  absl::Status EnterNextStage();
  absl::Status ComputeUnnamed();
  void Keep(int slot, Tensor tensor);
  Tensors Take(std::span<const int> slots, int reader);

  const Invocation& invocation_;
  const Environment& environment_;
  const Program& program_;
  absl::InlinedVector<Tensor, 4> slots_;  // Each keeps its spec after its elements have gone.

  int stage_ = -1;
  std::shared_ptr<const Binding> binding_;
  BufferPtr block_;

  int position_ = 0;
  Tensors inputs_;
  Tensors outputs_;
};

}  // namespace tensord
