// Dtypes as the Open Inference Protocol and Triton's configurations name them.

#pragma once

#include <string_view>

#include "kernels/core/dtype.h"
#include "server/formats/triton/model_config.pb.h"

namespace tensord::triton {

// "FP32", "BYTES", ... The protocol has no complex type, so "COMPLEX64" is our own.
std::string_view DatatypeName(DType dtype);
absl::StatusOr<DType> ParseDatatype(std::string_view name);

inference::DataType ConfigType(DType dtype);

}  // namespace tensord::triton
