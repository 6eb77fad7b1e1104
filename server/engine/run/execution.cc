#include "server/engine/run/execution.h"

#include <utility>

#include "kernels/core/status_macros.h"

namespace tensord {

Execution::Execution(const Invocation& invocation, const Environment& environment,
                     std::span<Tensor> inputs)
    : invocation_(invocation),
      environment_(environment),
      program_(invocation.executable->program()),
      slots_(program_.slot_count()) {
  for (int slot = 0; slot < program_.input_count; ++slot) Keep(slot, std::move(inputs[slot]));
}

void Execution::Keep(int slot, Tensor tensor) {
  slots_[slot] = std::move(tensor);
  if (program_.last_read[slot] == kNone) slots_[slot].ReleaseBuffer();
}

// A last read gives up the slot's reference, so that the buffer can be overwritten or freed.
Tensors Execution::Take(std::span<const int> slots, int reader) {
  Tensors tensors;
  tensors.reserve(slots.size());
  for (const int slot : slots) tensors.push_back(slot < 0 ? program_.constant(slot) : slots_[slot]);
  for (const int slot : slots) {
    if (slot >= 0 && program_.last_read[slot] == reader) slots_[slot].ReleaseBuffer();
  }
  return tensors;
}

absl::Status Execution::EnterNextStage() {
  block_ = nullptr;
  if (++stage_ == 0) {
    binding_ = invocation_.binding;
  } else {
    ASSIGN_OR_RETURN(binding_, invocation_.executable->Bind(stage_, slots_, environment_));
  }
  if (binding_->block_bytes > 0) {
    ASSIGN_OR_RETURN(block_, Buffer::Allocate(binding_->block_bytes, environment_.account));
  }
  return absl::OkStatus();
}

absl::Status Execution::Load() {
  while (stage_ < 0 || position_ == program_.stages[stage_].end) RETURN_IF_ERROR(EnterNextStage());
  RETURN_IF_ERROR(environment_.Checkpoint());
  inputs_ = Take(node().inputs, position_);
  const Binding::BoundNode& planned = bound();
  if (planned.step == nullptr) return absl::OkStatus();
  const std::span<const TensorSpec> specs = planned.step->outputs();
  outputs_.resize(specs.size());
  for (size_t i = 0; i < planned.offsets.size(); ++i) {
    if (planned.offsets[i] != kNone) outputs_[i] = Tensor(specs[i], block_, planned.offsets[i]);
  }
  return absl::OkStatus();
}

absl::Status Execution::ComputeUnnamed() {
  if (node().control != nullptr) {
    ASSIGN_OR_RETURN(outputs_, node().control->Run(environment_, std::span(inputs_)));
    return CheckOutputCount(node().outputs.size(), outputs_.size());
  }
  if (!bound().reads_in_place) {
    return step()->Run(environment_, std::span(inputs_), std::span(outputs_));
  }
  outputs_[0] = inputs_[0].As(step()->outputs()[0], *step()->plan().part_at);
  return absl::OkStatus();
}

absl::Status Execution::Compute() { return InNode(ComputeUnnamed(), node()); }

absl::StatusOr<RunContext> Execution::Open() {
  return step()->Open(environment_, inputs_, std::span(outputs_));
}

void Execution::Store() {
  inputs_.clear();
  if (!program_.outputs.empty()) {
    const Node& done = node();
    for (size_t i = 0; i < done.outputs.size(); ++i) Keep(done.outputs[i], std::move(outputs_[i]));
    outputs_.clear();
  }
  ++position_;
}

absl::Status Execution::RunUntil(int position) {
  while (position_ < position) {
    RETURN_IF_ERROR(Load());
    RETURN_IF_ERROR(Compute());
    Store();
  }
  return absl::OkStatus();
}

absl::StatusOr<Tensors> Execution::Finish() {
  RETURN_IF_ERROR(RunUntil(static_cast<int>(program_.nodes.size())));
  return program_.outputs.empty() ? std::move(outputs_) : Take(program_.outputs, Program::kAtEnd);
}

}  // namespace tensord
