#pragma once

#include "kernels/core/run_context.h"
#include "server/engine/graph.h"

namespace tensord {

// Where a normalisation with constant float32 parameters for each channel follows a convolution or
// a matrix product with constant weights, scales the weights and leaves an Add in its place. It may
// be a FusedBatchNorm, or a Multiply and an Add, as Keras writes it. A constant bias between the
// two joins that Add. Leaves nodes and constants that nothing reads.
absl::Status FoldNormalisation(Graph& graph, const Environment& environment);

}  // namespace tensord
