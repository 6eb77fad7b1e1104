// Work that a graph which is run many times need do only once.

#pragma once

#include "kernels/core/run_context.h"
#include "server/engine/graph.h"

namespace tensord {

// Computes the nodes that depend on constants alone, folds batch normalisation into weights, drops
// what no output needs, and makes the remaining constants long-lived. Requires Graph::outputs, and
// that no other thread has the constants. After a failure the graph is of no use.
absl::Status FoldConstants(Graph& graph, const Environment& environment);

}  // namespace tensord
