// What the plans of kernels that move data have in common.

#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/core/kernel.h"
#include "kernels/layout/strided_copy.h"

namespace tensord::layout {

// A plan that makes `y` from the first input, `x`, with one copy; a view if no element moves.
Plan CopyPlan(const TensorSpec& x, TensorSpec y, StridedCopy copy);

// The shape that `dims` asks for, which holds as many elements as `old_shape`. One size may be -1,
// and takes what is left. `name` is the argument's, for errors.
absl::StatusOr<Shape> InferShape(std::string_view name, Dims dims, const Shape& old_shape);

// `shape` with another size on one axis, with one more axis, and with one fewer.
Shape WithDim(const Shape& shape, int axis, int64_t size);
Shape WithNewAxis(const Shape& shape, int axis, int64_t size);
Shape WithoutAxis(const Shape& shape, int axis);

// Checks that an attribute of `count` entries has one for each axis of `x`.
absl::Status CheckOnePerAxis(std::string_view name, int64_t count, const TensorSpec& x);

// Checks that the input `name` has the dtype of the input `other_name`.
absl::Status CheckSameDType(std::string_view name, const TensorSpec& spec,
                            std::string_view other_name, const TensorSpec& other);

// A kScalar attribute as a tensor of rank 0, which a plan may keep. If absent it is all zeros.
absl::StatusOr<Tensor> ScalarTensor(const Attrs& attrs, std::string_view name, DType dtype);

// The number 1, as a tensor of rank 0.
absl::StatusOr<Tensor> One(DType dtype);

}  // namespace tensord::layout
