// Brings operands into the order that a product reads them in.

#pragma once

#include "kernels/core/run_context.h"

namespace tensord::linalg {

// The strides that read a tensor of `shape` as if it were broadcast to `rank` axes.
Dims BroadcastStrides(const Shape& shape, int rank);

// Whether reading with these strides visits the elements in the order they are stored in.
bool IsDense(const Dims& dims, const Dims& strides);

// Fills `target`, seen as `dims`, with the elements of `source` that `strides` lead to.
absl::Status Rearrange(const RunContext& context, const Tensor& source, const Dims& dims,
                       const Dims& strides, Tensor& target);

// The same as a tensor of shape `dims`. It shares the buffer of `source` if nothing has to move.
absl::StatusOr<Tensor> Rearranged(const RunContext& context, const Tensor& source, const Dims& dims,
                                  const Dims& strides);

}  // namespace tensord::linalg
