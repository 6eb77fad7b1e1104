#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "kernels/core/dtype.h"

namespace tensord::onnx {

inline constexpr int kUint4Type = 21;
inline constexpr int kInt4Type = 22;

// The dtype of one of ONNX's data type numbers.
absl::StatusOr<DType> DTypeOf(int64_t data_type);

}  // namespace tensord::onnx
