#include "server/engine/liveness.h"

#include <algorithm>
#include <span>

namespace tensord {
namespace {

constexpr int kNone = Dataflow::kNone;

// Follows a run's buffers as Step::Run treats them, without running it.
class MemoryModel {
 public:
  MemoryModel(const Dataflow& flow, bool inputs_donated) : buffer_of_(flow.values.size(), kNone) {
    for (int input = 0; inputs_donated && input < flow.input_count; ++input) {
      const int buffer = AddBuffer(*flow.values[input].spec);
      if (flow.values[input].slot != kNone) Hold(input, buffer);
      Release(buffer);
    }
  }

  int64_t peak() const { return peak_; }

  void Apply(const Dataflow::Operation& operation, int workers) {
    const std::span<const Dataflow::Operand> operands = operation.operands;
    for (const Dataflow::Operand& operand : operands) {
      if (!operand.last_use) AddReference(buffer_of_[operand.value]);
    }
    absl::InlinedVector<int, 2> outputs;
    if (operation.step) outputs = Allocate(*operation.step, operands, workers);
    for (const Dataflow::Result& result : operation.results) {
      if (operation.step) Hold(result.value, outputs[result.position]);
    }
    for (const Dataflow::Operand& operand : operands) Release(buffer_of_[operand.value]);
    for (int buffer : outputs) Release(buffer);
  }

 private:
  struct ModelBuffer {
    int64_t bytes;
    int references;
  };

  // Gives each output a buffer, with a reference of its own.
  absl::InlinedVector<int, 2> Allocate(const Step& step,
                                       std::span<const Dataflow::Operand> operands, int workers) {
    absl::InlinedVector<int, 2> outputs;
    if (step.is_view()) outputs.push_back(buffer_of_[operands[0].value]);
    for (int input : step.plan().in_place) {
      const int buffer = buffer_of_[operands[input].value];
      if (outputs.empty() && step.CanOverwrite(input) && buffer != kNone &&
          buffers_[buffer].references == 1) {
        outputs.push_back(buffer);
      }
    }
    for (int shared : outputs) AddReference(shared);
    for (const TensorSpec& spec : step.outputs().subspan(outputs.size())) {
      outputs.push_back(AddBuffer(spec));
      charged_ = SaturatingAdd(charged_, buffers_.back().bytes);
    }
    peak_ = std::max(peak_, SaturatingAdd(charged_, step.TemporaryBytes(workers)));
    return outputs;
  }

  int AddBuffer(const TensorSpec& spec) {
    buffers_.push_back({Buffer::Footprint(spec.bytes()), 1});
    return static_cast<int>(buffers_.size()) - 1;
  }

  void Hold(int value, int buffer) {
    buffer_of_[value] = buffer;
    AddReference(buffer);
  }

  void AddReference(int buffer) {
    if (buffer != kNone) ++buffers_[buffer].references;
  }

  void Release(int buffer) {
    if (buffer == kNone || --buffers_[buffer].references > 0) return;
    charged_ = SaturatingAdd(charged_, -buffers_[buffer].bytes);
  }

  absl::InlinedVector<int, 8> buffer_of_;  // By value. None if the run does not own it.
  absl::InlinedVector<ModelBuffer, 8> buffers_;
  int64_t charged_ = 0;
  int64_t peak_ = 0;
};

}  // namespace

// Goes backwards, so a value takes its slot where it is last read and frees it where it is made.
int AssignSlots(Dataflow& flow) {
  int slots = 0;
  absl::InlinedVector<int, 8> free_slots;
  const auto read = [&](std::span<Dataflow::Operand> operands) {
    for (size_t i = operands.size(); i-- > 0;) {
      Dataflow::Value& value = flow.values[operands[i].value];
      if (value.constant != nullptr || value.slot != kNone) continue;
      if (free_slots.empty()) free_slots.push_back(slots++);
      value.slot = free_slots.back();
      free_slots.pop_back();
      operands[i].last_use = true;
    }
  };
  read(flow.outputs);
  for (size_t i = flow.operations.size(); i-- > 0;) {
    for (const Dataflow::Result& result : flow.operations[i].results) {
      free_slots.push_back(flow.values[result.value].slot);
    }
    read(flow.operations[i].operands);
  }
  return slots;
}

int64_t PeakBytes(const Dataflow& flow, int workers, bool inputs_donated) {
  MemoryModel model(flow, inputs_donated);
  for (const Dataflow::Operation& operation : flow.operations) model.Apply(operation, workers);
  return model.peak();
}

}  // namespace tensord
