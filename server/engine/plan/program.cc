#include "server/engine/plan/program.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"

namespace tensord {
namespace {

std::vector<int> NeededNodes(const Graph& graph) {
  std::vector<bool> needed(graph.values.size());
  for (const ValueId output : graph.outputs) needed[output] = true;
  std::vector<int> nodes;
  for (auto index = graph.order.rbegin(); index != graph.order.rend(); ++index) {
    const Node& node = graph.nodes[*index];
    if (std::ranges::none_of(node.outputs, [&](ValueId id) { return needed[id]; })) continue;
    node.ForEachDependency([&](ValueId id) { needed[id] = true; });
    nodes.push_back(*index);
  }
  std::ranges::reverse(nodes);
  return nodes;
}

size_t HashOfCall(const Graph& graph, const Node& node) {
  size_t hash = absl::HashOf(&node.call->kernel());
  const auto add = [&hash](const Sizes& sizes) {
    for (const Size& size : sizes) hash = absl::HashOf(hash, size.Hash());
  };
  for (const ValueId input : node.inputs) {
    if (const Type& type = graph.values[input].type) add(type->dims);
  }
  for (const Feed& feed : node.feeds) add(feed.formulas);
  for (const AttrValue& attr : node.call->attrs().values())
    hash = absl::HashOf(hash, attr.ToString());
  return hash;
}

bool MakeSameCall(const Node& a, const Node& b) {
  return &a.call->kernel() == &b.call->kernel() && a.call->layout() == b.call->layout() &&
         std::ranges::equal(a.call->attrs().values(), b.call->attrs().values()) &&
         a.feeds == b.feeds;
}

// Moves a graph's nodes into a program, one by one.
class Lowering {
 public:
  Lowering(Graph& graph, WeightPool* weights, Program& program)
      : graph_(graph), weights_(weights), program_(program), slots_(graph.values.size(), kUnset) {
    std::iota(slots_.begin(), slots_.begin() + graph.input_count, 0);
    program.input_count = graph.input_count;
    program.last_read.assign(graph.input_count, kNone);
    opaque_.resize(graph.input_count);
    StartStage();
    program.stages[0].measured.assign(slots_.begin(), slots_.begin() + graph.input_count);
  }

  void Add(Node node) {
    const int index = static_cast<int>(program_.nodes.size());
    const bool may_have_twin = node.call != nullptr && node.step == nullptr;
    const size_t hash = may_have_twin ? HashOfCall(graph_, node) : 0;
    Renumber(node);
    if (MustWait(node)) StartStage();
    NoteReads(node, index);

    int twin = kNone;
    if (may_have_twin) {
      const auto [first, is_new] = first_with_hash_.try_emplace(hash, index);
      if (!is_new && MakeSameCall(node, program_.nodes[first->second])) twin = first->second;
    }
    program_.twins.push_back(twin);

    for (ValueId& output : node.outputs) {
      output = slots_[output] = program_.slot_count();
      program_.last_read.push_back(kNone);
      opaque_.push_back(node.call == nullptr || node.call->kernel().data_dependent_shape);
    }
    program_.nodes.push_back(std::move(node));
    program_.stages.back().end = index + 1;
  }

  void AddOutput(ValueId output) {
    const int slot = program_.outputs.emplace_back(SlotOf(output));
    if (slot >= 0) program_.last_read[slot] = Program::kAtEnd;
    program_.output_types.push_back(graph_.values[output].type);
  }

 private:
  static constexpr int kUnset = std::numeric_limits<int>::min();

  int SlotOf(ValueId value) {
    if (slots_[value] != kUnset) return slots_[value];
    const Tensor constant = std::move(graph_.values[value].constant);
    program_.constants.push_back(weights_ != nullptr ? weights_->Share(constant) : constant);
    return slots_[value] = -static_cast<int>(program_.constants.size());
  }

  void Renumber(Node& node) {
    for (ValueId& input : node.inputs) input = SlotOf(input);
    for (Feed& feed : node.feeds) {
      if (feed.tensor != kNone) feed.tensor = slots_[feed.tensor];
      for (Size& formula : feed.formulas) {
        formula = formula.Substitute(
            [this](int64_t id) { return SymbolOf(slots_[ValueOfSymbol(id)], AxisOfSymbol(id)); });
      }
    }
  }

  // The first stage is bound before the inputs are decoded, so it cannot be fed by them.
  bool MustWait(const Node& node) const {
    if (node.call == nullptr) return false;
    const int own = program_.stages.size() == 1 ? 0 : program_.stages.back().first_slot;
    bool waits =
        std::ranges::any_of(node.feeds, [&](const Feed& feed) { return feed.tensor >= own; });
    node.ForEachDependency([&](int slot) { waits |= slot >= own && opaque_[slot]; });
    return waits;
  }

  void StartStage() {
    const int index = static_cast<int>(program_.nodes.size());
    program_.stages.push_back({index, index, program_.slot_count()});
    first_with_hash_ = {};
  }

  void NoteReads(const Node& node, int index) {
    Stage& stage = program_.stages.back();
    for (const int slot : node.inputs) {
      if (slot >= 0) program_.last_read[slot] = std::max(program_.last_read[slot], index);
    }
    for (const Feed& feed : node.feeds) {
      if (feed.tensor == kNone) continue;
      program_.last_read[feed.tensor] = Program::kAtEnd;
      stage.fed.push_back(feed.tensor);
    }
    if (program_.stages.size() == 1) return;
    node.ForEachDependency([&](int slot) {
      if (slot >= 0 && slot < stage.first_slot) stage.measured.push_back(slot);
    });
  }

  Graph& graph_;
  WeightPool* const weights_;
  Program& program_;
  std::vector<int> slots_;    // By value.
  std::vector<bool> opaque_;  // By slot: whether only running tells its shape.
  absl::flat_hash_map<size_t, int> first_with_hash_;
};

}  // namespace

Program Program::Of(Graph graph, WeightPool* weights) {
  Program program;
  const std::vector<int> needed = NeededNodes(graph);
  program.nodes.reserve(needed.size());
  Lowering lowering(graph, weights, program);
  for (const int index : needed) lowering.Add(std::move(graph.nodes[index]));
  for (const ValueId output : graph.outputs) lowering.AddOutput(output);
  program.rewrites = std::move(graph.rewrites);
  program.bookkeeping = std::move(graph.bookkeeping);
  return program;
}

Program Program::Of(std::shared_ptr<const KernelCall> call) {
  Program program;
  program.input_count = static_cast<int>(call->order().size());
  program.last_read.assign(program.input_count, 0);
  Node& node = program.nodes.emplace_back();
  node.call = std::move(call);
  node.inputs.resize(program.input_count);
  std::iota(node.inputs.begin(), node.inputs.end(), 0);
  program.stages.push_back({0, 1, program.input_count, {node.inputs.begin(), node.inputs.end()}});
  return program;
}

}  // namespace tensord
