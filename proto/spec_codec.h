// Dtypes and shapes, to and from their messages.

#pragma once

#include "kernels/core/shape.h"
#include "tensord/v1/tensor.pb.h"

namespace tensord {

v1::DataType EncodeDType(DType dtype);
absl::StatusOr<DType> DecodeDType(v1::DataType dtype);

void EncodeShape(const Shape& shape, v1::TensorShapeProto& proto);

// The result has passed CheckShape.
absl::StatusOr<Shape> DecodeShape(const v1::TensorShapeProto& proto);

// The sizes of a Graph.Input, where -1 takes any size.
absl::StatusOr<Dims> DecodeShapePattern(const v1::TensorShapeProto& proto);

// Sets the dtype and the shape.
void EncodeSpec(const TensorSpec& spec, v1::TensorProto& proto);
absl::StatusOr<TensorSpec> DecodeSpec(v1::DataType dtype, const v1::TensorShapeProto& shape);

}  // namespace tensord
