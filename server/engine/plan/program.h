// A graph that is ready to run: a flat list of nodes on numbered slots, cut into stages.

#pragma once

#include <limits>
#include <memory>
#include <span>
#include <vector>

#include "server/engine/ir/graph.h"
#include "server/engine/ir/weight_pool.h"

namespace tensord {

// Nodes whose sizes all follow from what is known when the first of them starts. A stage ends
// before a node that needs the shape, or the values, of something that only running can tell.
struct Stage {
  int begin = 0;  // Of its nodes.
  int end = 0;
  int first_slot = 0;  // The slots from here on are its own, or later stages'.

  // The earlier slots whose specs, and whose values, decide its sizes.
  absl::InlinedVector<int, 4> measured = {};
  std::vector<int> fed = {};
};

// The values of its nodes are slots: first the inputs, then each node's outputs in turn. A negative
// one is a constant. Immutable.
struct Program {
  static constexpr int kAtEnd = std::numeric_limits<int>::max();

  // Leaves out the nodes that no output needs. `weights` may be null.
  static Program Of(Graph graph, WeightPool* weights);

  // Of one call. Its inputs are the call's in flat order, and its outputs all of the kernel's.
  static Program Of(std::shared_ptr<const KernelCall> call);

  const Tensor& constant(int slot) const { return constants[~slot]; }
  int slot_count() const { return static_cast<int>(last_read.size()); }

  int input_count = 0;
  std::vector<Tensor> constants;
  absl::InlinedVector<Node, 1> nodes;
  absl::InlinedVector<Stage, 1> stages;

  // By slot, the last node that reads its elements; kNone if none does.
  absl::InlinedVector<int, 4> last_read;

  // By node, an earlier one in its stage that makes the same call on inputs of the same types, so
  // that the two can share a step; or kNone. Empty if there are none.
  std::vector<int> twins;

  std::vector<int> outputs;  // If empty, all outputs of the last node.
  std::vector<Type> output_types;
  RewriteCounts rewrites;
  Bookkeeping bookkeeping;
};

}  // namespace tensord
