#include "kernels/linalg/rearrange.h"

#include "kernels/core/status_macros.h"
#include "kernels/layout/strided_copy.h"

namespace tensord::linalg {

Dims BroadcastStrides(const Shape& shape, int rank) {
  Dims strides = shape.Strides();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape.dim(axis) == 1) strides[axis] = 0;
  }
  strides.insert(strides.begin(), rank - shape.rank(), 0);
  return strides;
}

bool IsDense(const Dims& dims, const Dims& strides) {
  int64_t expected = 1;
  for (size_t axis = dims.size(); axis-- > 0;) {
    if (dims[axis] != 1 && strides[axis] != expected) return false;
    expected *= dims[axis];
  }
  return true;
}

absl::Status Rearrange(const RunContext& context, const Tensor& source, const Dims& dims,
                       const Dims& strides, Tensor& target) {
  const layout::StridedCopy copy(ElementBytes(source.dtype()), dims, {strides},
                                 {Shape(dims).Strides()});
  return copy.Run(context, source.data(), target.mutable_data());
}

absl::StatusOr<Tensor> Rearranged(const RunContext& context, const Tensor& source, const Dims& dims,
                                  const Dims& strides) {
  const TensorSpec spec = {source.dtype(), dims};
  if (IsDense(dims, strides) && spec.bytes() == source.bytes()) return source.As(spec);
  ASSIGN_OR_RETURN(Tensor target, context.Temporary(spec));
  RETURN_IF_ERROR(Rearrange(context, source, dims, strides, target));
  return target;
}

}  // namespace tensord::linalg
