#pragma once

#include <string_view>

#include "kernels/core/tensor.h"

namespace tensord::cli {

inline constexpr std::string_view kZipMagic = "PK\x03\x04";

// The array `name` of NumPy's archive, or else its only one.
absl::StatusOr<Tensor> ReadNpz(std::string_view archive, std::string_view name);

}  // namespace tensord::cli
