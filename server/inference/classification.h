#pragma once

#include <cstdint>

#include "kernels/core/registry.h"
#include "kernels/core/run_context.h"

namespace tensord {

// The `count` highest of `scores`, or of each of its rows if it is `batched`, as strings
// "score:index" or "score:index:label". `labels` may be no tensor.
absl::StatusOr<Tensor> Classify(const Tensor& scores, bool batched, int64_t count,
                                const Tensor& labels, const Registry& registry,
                                const Environment& environment);

}  // namespace tensord
