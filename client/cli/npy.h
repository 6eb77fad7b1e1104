// NumPy's .npy format.

#pragma once

#include <cstdio>
#include <string_view>

#include "kernels/core/tensor.h"

namespace tensord::cli {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

// Reads versions 1 to 3, in either order and either endianness. Text becomes UTF-8.
absl::StatusOr<Tensor> ReadNpy(std::FILE* file);

// Strings are written as bytes. Fails, before it writes, for a tensor that the format cannot hold.
// The caller checks `file` for errors.
absl::Status WriteNpy(const Tensor& tensor, std::FILE* file);

}  // namespace tensord::cli
