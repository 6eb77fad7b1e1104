#pragma once

#include <algorithm>

#include "kernels/core/tensor.h"
#include "kernels/core/thread_pool.h"
#include "proto/wire_writer.h"

namespace tensord {

// What it costs to make one chunk of `tensor`. Raw numbers are lent, not copied.
inline Nanoseconds ChunkCost(const Tensor& tensor, v1::Encoding encoding) {
  if (tensor.dtype() == DType::kString) return 2 * kHandOverCost;
  if (encoding == v1::ENCODING_RAW) return 0;
  return 0.9 * static_cast<double>(std::min(tensor.bytes(), kChunkBytes));
}

}  // namespace tensord
