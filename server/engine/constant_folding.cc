#include "server/engine/constant_folding.h"

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "server/engine/normalisation_folding.h"

namespace tensord {
namespace {

using Source = ValueRef::Source;

// Results that are far larger than their inputs, as Fill's and Tile's, are cheaper to make in each
// run than to keep.
bool WorthKeeping(const Step& step, std::span<const TensorSpec> inputs) {
  constexpr int64_t kAlwaysKept = 1 << 20;
  constexpr int64_t kMaxGrowth = 8;
  const auto bytes = [](std::span<const TensorSpec> specs) {
    int64_t sum = 0;
    for (const TensorSpec& spec : specs) sum = SaturatingAdd(sum, Buffer::Footprint(spec.bytes()));
    return sum;
  };
  return bytes(step.outputs()) <= std::max(kAlwaysKept, SaturatingMul(bytes(inputs), kMaxGrowth));
}

template <class Visitor>
void ForEachRead(Graph& graph, Visitor visit) {
  for (Graph::Node& node : graph.nodes) std::ranges::for_each(node.inputs, visit);
  for (Graph::Output& output : graph.outputs) visit(output.value);
}

// Keeps the items that `kept` marks, and renumbers the references to them.
template <class Item, class Marks>
void Compact(Graph& graph, Source source, std::vector<Item>& items, const Marks& kept) {
  std::vector<Item> remaining;
  std::vector<int> position(items.size());
  for (size_t i = 0; i < items.size(); ++i) {
    position[i] = static_cast<int>(remaining.size());
    if (kept[i]) remaining.push_back(std::move(items[i]));
  }
  items = std::move(remaining);
  ForEachRead(graph, [&](ValueRef& value) {
    if (value.source == source) value.index = position[value.index];
  });
}

void DropUnneeded(Graph& graph) {
  Compact(graph, Source::kNode, graph.nodes, NeededNodes(graph));
  std::vector<bool> read(graph.constants.size());
  ForEachRead(graph, [&read](ValueRef value) {
    if (value.source == Source::kConstant) read[value.index] = true;
  });
  Compact(graph, Source::kConstant, graph.constants, read);
}

// Turns nodes into constants, and frees each constant once only such nodes have read it.
class Evaluator {
 public:
  Evaluator(Graph& graph, const Environment& environment)
      : graph_(graph),
        environment_(environment),
        constant_reads_(graph.constants.size()),
        node_reads_(graph.nodes.size()) {
    ForEachRead(graph, [this](ValueRef& value) {
      if (value.source == Source::kConstant) ++constant_reads_[value.index];
      if (value.source == Source::kNode) node_reads_[value.index].push_back(&value);
    });
  }

  absl::Status TryEvaluate(int index) {
    const Graph::Node& node = graph_.nodes[index];
    if (node.call->kernel().name == "Multinomial") return absl::OkStatus();  // Draws anew each run.
    std::vector<TensorSpec> specs;
    for (ValueRef input : node.inputs) {
      if (input.source != Source::kConstant) return absl::OkStatus();
      specs.push_back(graph_.constants[input.index].spec());
    }
    const absl::StatusOr<Step> step = node.call->Plan(specs);
    if (!step.ok()) return InNode(step.status(), node);
    if (!WorthKeeping(*step, specs)) return absl::OkStatus();

    std::vector<Tensor> inputs;
    for (ValueRef input : node.inputs) {
      Tensor& constant = graph_.constants[input.index];
      inputs.push_back(--constant_reads_[input.index] == 0 ? std::move(constant) : constant);
    }
    absl::StatusOr<Tensors> results = step->Run(environment_, inputs);
    if (!results.ok()) return InNode(results.status(), node);
    return Substitute(index, *std::move(results));
  }

 private:
  absl::Status Substitute(int node, Tensors results) {
    std::vector<int> constants(results.size(), -1);
    for (ValueRef* read : node_reads_[node]) {
      RETURN_IF_ERROR(CheckOutputPosition(graph_.nodes[node], read->output, results.size()));
      int& constant = constants[read->output];
      if (constant < 0) {
        constant = static_cast<int>(graph_.constants.size());
        graph_.constants.push_back(std::move(results[read->output]));
        constant_reads_.push_back(0);
      }
      ++constant_reads_[constant];
      *read = {Source::kConstant, constant};
    }
    return absl::OkStatus();
  }

  Graph& graph_;
  const Environment& environment_;
  std::vector<int> constant_reads_;
  std::vector<std::vector<ValueRef*>> node_reads_;
};

}  // namespace

absl::Status FoldConstants(Graph& graph, const Environment& environment) {
  DropUnneeded(graph);
  Evaluator evaluator(graph, environment);
  for (int node = 0; node < std::ssize(graph.nodes); ++node) {
    RETURN_IF_ERROR(Checkpoint(environment));
    RETURN_IF_ERROR(evaluator.TryEvaluate(node));
  }
  DropUnneeded(graph);
  RETURN_IF_ERROR(FoldNormalisation(graph, environment));
  DropUnneeded(graph);
  for (const Tensor& constant : graph.constants) constant.buffer()->MarkLongLived();
  return absl::OkStatus();
}

}  // namespace tensord
