// NumPy's .npy format.

#pragma once

#include <cstdio>
#include <string_view>

#include "kernels/core/tensor.h"

namespace tensord {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  TensorSpec spec;
  int64_t item_bytes = 0;
  int64_t word_bytes = 1;  // The unit of byte order.
  bool big_endian = false;
  bool fortran_order = false;
};

// Leaves `file` at the first element.
absl::StatusOr<NpyHeader> ReadNpyHeader(std::FILE* file);

// Reads versions 1 to 3, in either order and either endianness. Text becomes UTF-8.
absl::StatusOr<Tensor> ReadNpy(std::FILE* file);

// Strings are written as bytes. Fails, before it writes, for a tensor that the format cannot hold.
// The caller checks `file` for errors.
absl::Status WriteNpy(const Tensor& tensor, std::FILE* file);

}  // namespace tensord
