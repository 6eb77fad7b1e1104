#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "kernels/core/kernel.h"
#include "kernels/elementwise/broadcast_reader.h"
#include "kernels/elementwise/op.h"
#include "kernels/elementwise/typed_op.h"

namespace tensord::elementwise {

// Elementwise operations that run one block of the output at a time, so that the values between
// them stay in the cache. A single kernel is a pipeline of one operation.
//
// It holds up to kMaxChainInputs inputs and kMaxLinks operations.
class Pipeline {
 public:
  // Names an input, by its position, or something made from the inputs.
  using Value = int;

  // Requires that every input broadcasts to `shape`.
  Pipeline(std::span<const TensorSpec> inputs, const Shape& shape);

  // Returns the result.
  Value Append(const ElementwiseOp& op, std::span<const Value> operands);

  // Settles where each value lives, and gives a plan whose output is `result`, the last one
  // appended. Its `run` is left to the caller, who keeps this pipeline alive for it.
  Plan Finish(Value result, Shape shape);

  absl::Status Run(RunContext& context) const;

 private:
  struct Input {
    BroadcastReader reader;
    int32_t buffer_offset = 0;
  };

  struct Constant {
    Value value;
    ElementwiseOp::Constant element;
    int32_t offset = 0;
  };

  struct Instruction {
    LoopFunction loop;  // Null for a conversion.
    int num_operands;
    std::array<Value, kMaxOperands> operands;
    Value result;
    int32_t offset = 0;  // Of the result, unless this is the last instruction.
  };

  // One thread's memory.
  struct Workspace;

  Value NewValue(DType dtype);
  Value Converted(Value value, DType dtype);

  // Gives everything its offset in the workspace, for blocks of block_. Returns the bytes in use.
  int64_t LayOutWorkspace();

  absl::Status RunRange(RunContext& context, int64_t begin, int64_t end) const;
  bool RunBlock(Workspace& workspace, std::byte* output, int64_t count) const;

  absl::InlinedVector<Input, kMaxOperands> inputs_;
  absl::InlinedVector<Constant, 2> constants_;
  absl::InlinedVector<Instruction, 2> instructions_;
  absl::InlinedVector<DType, 16> dtypes_;  // Of each value.
  int64_t num_elements_;
  int64_t block_ = 0;
  Nanoseconds element_cost_ = 0;
};

}  // namespace tensord::elementwise
