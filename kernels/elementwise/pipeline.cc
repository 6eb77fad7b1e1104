#include "kernels/elementwise/pipeline.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/core/convert.h"
#include "kernels/core/status_macros.h"
#include "kernels/elementwise/chain.h"

namespace tensord::elementwise {
namespace {

// A block is the longest, up to kMaxBlock, whose workspace leaves room in a first-level cache.
constexpr int64_t kMaxBlock = 4096;
constexpr int64_t kCachedBytes = 12 << 10;

// An operation converts its operands, computes, and converts the result.
constexpr int kMaxValues = kMaxChainInputs + kMaxLinks * (kMaxOperands + 2);

// Enough for blocks of kMaxStep 8-byte elements: for each input, a buffer of two blocks and a bit,
// and for each operation, a result and two constants.
constexpr int64_t kWorkspaceBytes =
    (3 * kMaxChainInputs + 3 * kMaxLinks + kMaxOperands + 1) * kMaxStep * sizeof(double);

constexpr Nanoseconds kConversionCost = 0.1;

// What comparing the longest strings costs. No plan can know that.
absl::StatusOr<Nanoseconds> LongestStringCost(const RunContext& context) {
  size_t longest = 0;
  for (const Tensor& input : context.flat_inputs()) {
    if (input.dtype() != DType::kString) continue;
    const auto* strings = input.data<StringElement>();
    RETURN_IF_ERROR(context.SerialFor(input.num_elements(), 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) longest = std::max(longest, strings[i].size());
    }));
  }
  return CopyCost(static_cast<int64_t>(longest));
}

template <class T>
void Repeat(const ElementwiseOp::Constant& element, std::byte* target) {
  T value;
  std::memcpy(&value, element.data(), sizeof(T));
  std::fill_n(reinterpret_cast<T*>(target), kMaxStep, value);
}

void ConvertOperand(DType from, Operand source, DType to, std::byte* target, int64_t count) {
  const int64_t step = source.is_repeated() ? kMaxStep : count;
  for (int64_t i = 0; i < count; i += step) {
    ConvertElements(from, source.data, to, target + i * ElementBytes(to),
                    std::min(step, count - i));
  }
}

}  // namespace

struct Pipeline::Workspace {
  Operand Get(Value value) const { return {data[value], index_masks[value]}; }
  void Set(Value value, Operand operand) {
    data[value] = operand.data;
    index_masks[value] = operand.index_mask;
  }

  alignas(64) std::array<std::byte, kWorkspaceBytes> bytes;

  // Apart, since one wide load of two narrow stores would wait for all stores before them.
  std::array<const void*, kMaxValues> data;
  std::array<size_t, kMaxValues> index_masks;

  std::array<BroadcastReader::Buffer, kMaxChainInputs> buffers;
};

Pipeline::Pipeline(std::span<const TensorSpec> inputs, const Shape& shape)
    : num_elements_(shape.num_elements()) {
  for (const TensorSpec& input : inputs) {
    inputs_.push_back({BroadcastReader(input, shape)});
    NewValue(input.dtype);
    if (inputs_.back().reader.is_dense()) element_cost_ += CopyCost(ElementBytes(input.dtype)) / 2;
  }
}

Pipeline::Value Pipeline::NewValue(DType dtype) {
  dtypes_.push_back(dtype);
  return static_cast<Value>(dtypes_.size()) - 1;
}

Pipeline::Value Pipeline::Converted(Value value, DType dtype) {
  if (dtypes_[value] == dtype) return value;
  instructions_.push_back({nullptr, 1, {value}, NewValue(dtype)});
  element_cost_ += kConversionCost;
  return instructions_.back().result;
}

Pipeline::Value Pipeline::Append(const ElementwiseOp& op, std::span<const Value> operands) {
  if (op.loop.function == nullptr) return Converted(operands[0], op.result);
  Instruction instruction = {.loop = op.loop.function};
  for (Value operand : operands) {
    const bool is_condition = op.has_condition && instruction.num_operands == 0;
    instruction.operands[instruction.num_operands++] =
        is_condition ? operand : Converted(operand, op.compute);
  }
  for (const ElementwiseOp::Constant& parameter : op.parameters) {
    constants_.push_back({NewValue(op.compute), parameter});
    instruction.operands[instruction.num_operands++] = constants_.back().value;
  }
  instruction.result = NewValue(op.loop.result);
  instructions_.push_back(instruction);
  element_cost_ += op.cost;
  return Converted(instruction.result, op.result);
}

int64_t Pipeline::LayOutWorkspace() {
  int32_t used = 0;
  const auto take = [&used](int64_t bytes) {
    return std::exchange(used, static_cast<int32_t>(used + bytes));
  };
  for (Input& input : inputs_) input.buffer_offset = take(input.reader.BufferBytes(block_));
  for (Constant& constant : constants_) {
    constant.offset = take(kMaxStep * ElementBytes(dtypes_[constant.value]));
  }

  // Results between instructions take turns in slots of one size.
  const std::span<Instruction> inner(instructions_.data(), instructions_.size() - 1);
  if (inner.empty()) return used;
  std::array<Value, kMaxValues> last_reader = {};
  for (const Instruction& instruction : instructions_) {
    for (int i = 0; i < instruction.num_operands; ++i) {
      last_reader[instruction.operands[i]] = instruction.result;
    }
  }
  int64_t slot_bytes = 0;
  for (const Instruction& instruction : inner) {
    slot_bytes = std::max(slot_bytes, block_ * ElementBytes(dtypes_[instruction.result]));
  }
  absl::InlinedVector<const Instruction*, 8> holders;
  for (Instruction& instruction : inner) {
    const auto done = std::ranges::find_if(holders, [&](const Instruction* holder) {
      return last_reader[holder->result] < instruction.result;
    });
    if (done == holders.end()) {
      instruction.offset = take(slot_bytes);
      holders.push_back(&instruction);
    } else {
      instruction.offset = std::exchange(*done, &instruction)->offset;
    }
  }
  return used;
}

Plan Pipeline::Finish(Value result, Shape shape) {
  block_ = kMaxBlock;
  while (block_ / 2 >= std::max<int64_t>(num_elements_, kMaxStep)) block_ /= 2;
  while (LayOutWorkspace() > kCachedBytes && block_ > kMaxStep) block_ /= 2;

  const int64_t result_bytes = ElementBytes(dtypes_[result]);
  element_cost_ += CopyCost(result_bytes) / 2;
  Plan plan = {.outputs = {{dtypes_[result], std::move(shape)}},
               .cost = element_cost_ * static_cast<double>(num_elements_)};

  // Only the last instruction writes the output, and only a conversion minds an overlap.
  const Instruction& last = instructions_.back();
  for (Value input = 0; input < std::ssize(inputs_); ++input) {
    const bool is_converted_last = last.loop == nullptr && last.operands[0] == input;
    if (inputs_[input].reader.is_dense() && ElementBytes(dtypes_[input]) == result_bytes &&
        !is_converted_last && dtypes_[input] != DType::kString) {
      plan.in_place.push_back(input);
    }
  }
  return plan;
}

absl::Status Pipeline::Run(RunContext& context) const {
  // Threads meet at multiples of a grain, so that their vectors stay whole and aligned.
  int64_t grain = kMaxStep;
  Nanoseconds cost = element_cost_;
  if (dtypes_[inputs_.size() - 1] == DType::kString) {
    ASSIGN_OR_RETURN(const Nanoseconds string_cost, LongestStringCost(context));
    grain = 1;
    cost += string_cost;
  }
  return context.ParallelFor(CeilDiv(num_elements_, grain), cost * static_cast<double>(grain),
                             [&](int64_t begin, int64_t end) {
                               return RunRange(context, begin * grain,
                                               std::min(end * grain, num_elements_));
                             });
}

absl::Status Pipeline::RunRange(RunContext& context, int64_t begin, int64_t end) const {
  Workspace workspace;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    workspace.buffers[i] = {&workspace.bytes[inputs_[i].buffer_offset], block_, nullptr};
  }
  for (const Constant& constant : constants_) {
    std::byte* target = &workspace.bytes[constant.offset];
    const bool is_wide = ElementBytes(dtypes_[constant.value]) == sizeof(uint64_t);
    (is_wide ? Repeat<uint64_t> : Repeat<uint32_t>)(constant.element, target);
    workspace.Set(constant.value, Operand::Repeated(target));
  }

  const std::span<const Tensor> tensors = context.flat_inputs();
  std::byte* const output = context.output().mutable_data();
  const int64_t output_bytes = ElementBytes(context.output().dtype());
  while (true) {
    int64_t count = std::min(block_, end - begin);
    for (const Input& input : inputs_) count = input.reader.PreferredCount(begin, count);
    for (Value i = 0; i < std::ssize(inputs_); ++i) {
      workspace.Set(i,
                    inputs_[i].reader.Read(tensors[i].data(), begin, count, workspace.buffers[i]));
    }
    if (!RunBlock(workspace, output + begin * output_bytes, count)) {
      return InvalidArgument("integer division by zero: b must not hold 0");
    }
    begin += count;
    if (begin >= end) return absl::OkStatus();
    // Rare lanes can take a thousand times as long as planned.
    RETURN_IF_ERROR(context.Checkpoint());
  }
}

bool Pipeline::RunBlock(Workspace& workspace, std::byte* output, int64_t count) const {
  for (const Instruction& instruction : instructions_) {
    const bool is_last = &instruction == &instructions_.back();
    std::byte* const target = is_last ? output : &workspace.bytes[instruction.offset];
    std::array<Operand, kMaxOperands> operands;
    bool is_repeated = !is_last;
    for (int i = 0; i < instruction.num_operands; ++i) {
      operands[i] = workspace.Get(instruction.operands[i]);
      is_repeated = is_repeated && operands[i].is_repeated();
    }
    const int64_t results = is_repeated ? kMaxStep : count;
    if (instruction.loop != nullptr) {
      if (!instruction.loop(operands.data(), target, results)) return false;
    } else {
      ConvertOperand(dtypes_[instruction.operands[0]], operands[0], dtypes_[instruction.result],
                     target, results);
    }
    workspace.Set(instruction.result,
                  is_repeated ? Operand::Repeated(target) : Operand::Elements(target));
  }
  return true;
}

}  // namespace tensord::elementwise
