// Rewrites that do the work of several operations in one. Each takes linear time, and leaves what
// it has absorbed in the list, without a node.

#pragma once

#include "kernels/core/run_context.h"
#include "server/engine/dataflow.h"
#include "server/engine/graph.h"

namespace tensord {

// Gives a float32 convolution or matrix product the zero padding before it, and the bias, residual
// and activation after it. Results may change by rounding.
absl::Status FoldIntoProducts(const Graph& graph, Dataflow& flow, const Environment& environment);

// Joins elementwise operations whose results, but for the last, nothing else reads. No bit changes.
absl::Status FuseElementwise(Dataflow& flow, const Environment& environment);

}  // namespace tensord
