#include "server/engine/plan/binding.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/shared_pass.h"
#include "server/engine/plan/memory_layout.h"

namespace tensord {
namespace {

// With what a kernel's plan keeps on the heap.
constexpr int64_t kBytesPerStep = sizeof(Step) + 512;
constexpr int64_t kBytesPerTensor = 2 * sizeof(TensorSpec);

class Binder {
 public:
  Binder(const Program& program, const Stage& stage, std::span<const Tensor> frame,
         const Environment& environment, Binding& binding)
      : program_(program),
        stage_(stage),
        frame_(frame),
        environment_(environment),
        binding_(binding) {}

  absl::Status Bind(int index) {
    const Node& node = program_.nodes[index];
    std::shared_ptr<const Step> step = node.step;
    if (node.call != nullptr && step == nullptr) {
      ASSIGN_OR_RETURN(step, StepFor(index));
    }
    if (step != nullptr) {
      RETURN_IF_ERROR(CheckOutputCount(node.outputs.size(), step->outputs().size()));
    }
    const bool predictable = step != nullptr && step->shapes_known();
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      own_specs_.push_back(predictable ? &step->outputs()[i] : nullptr);
    }
    // A small input may ask for any amount of work where sizes depend on data.
    binding_.cost += step == nullptr ? std::numeric_limits<Nanoseconds>::infinity()
                                     : step->cost() + (predictable ? 0 : kHandOverCost);
    if (const SharedPass* pass = step != nullptr ? step->plan().shared_pass.get() : nullptr) {
      binding_.shared_nodes.push_back(index);
      binding_.shared_cost += pass->reading_cost();
      binding_.shared_rows = std::max(binding_.shared_rows, pass->rows());
    }
    binding_.nodes.push_back({std::move(step)});
    return binding_.bookkeeping.Add(sizeof(Binding::BoundNode), environment_.account);
  }

 private:
  const TensorSpec& SpecOf(int slot) const {
    if (slot < 0) return program_.constant(slot).spec();
    return slot < stage_.first_slot ? frame_[slot].spec() : *own_specs_[slot - stage_.first_slot];
  }

  absl::StatusOr<std::shared_ptr<const Step>> StepFor(int index) {
    const Node& node = program_.nodes[index];
    const int twin = program_.twins.empty() ? kNone : program_.twins[index];
    const auto agree = [this](int a, int b) { return SpecOf(a) == SpecOf(b); };
    if (twin != kNone && std::ranges::equal(node.inputs, program_.nodes[twin].inputs, agree)) {
      return binding_.nodes[twin - stage_.begin].step;
    }
    absl::InlinedVector<TensorSpec, 3> specs;
    for (const int slot : node.inputs) specs.push_back(SpecOf(slot));
    ASSIGN_OR_RETURN(Step step, node.feeds.empty() ? node.call->Plan(specs) : PlanFed(node, specs));
    const int64_t tensors = std::ssize(specs) + std::ssize(step.outputs());
    RETURN_IF_ERROR(
        binding_.bookkeeping.Add(kBytesPerStep + tensors * kBytesPerTensor, environment_.account));
    return std::make_shared<const Step>(std::move(step));
  }

  absl::StatusOr<Step> PlanFed(const Node& node, std::span<const TensorSpec> specs) const {
    const auto measure = [this](int64_t id) {
      return SpecOf(ValueOfSymbol(id)).dim(AxisOfSymbol(id));
    };
    KernelCall call = *node.call;
    for (const Feed& feed : node.feeds) {
      AttrValue::List items;
      if (feed.tensor != kNone) {
        ASSIGN_OR_RETURN(items, AttrItems(frame_[feed.tensor]));
      }
      for (const Size& formula : feed.formulas) items.emplace_back(formula.Evaluate(measure));
      RETURN_IF_ERROR(call.Set(feed.attr, std::move(items)));
    }
    return call.Plan(specs);
  }

  const Program& program_;
  const Stage& stage_;
  const std::span<const Tensor> frame_;
  const Environment& environment_;
  Binding& binding_;
  absl::InlinedVector<const TensorSpec*, 128> own_specs_;
};

}  // namespace

absl::StatusOr<Binding> Binding::Make(const Program& program, const Stage& stage,
                                      std::span<const Tensor> frame,
                                      const Environment& environment) {
  Binding binding;
  binding.nodes.reserve(stage.end - stage.begin);
  Binder binder(program, stage, frame, environment, binding);
  for (int index = stage.begin; index < stage.end; ++index) {
    RETURN_IF_ERROR(environment.Checkpoint());
    RETURN_IF_ERROR(InNode(binder.Bind(index), program.nodes[index]));
  }
  LayOutMemory(program, stage, frame, environment.pool.size(), binding);
  return binding;
}

}  // namespace tensord
