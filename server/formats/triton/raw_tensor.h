// Tensors in the Open Inference Protocol's raw form: numbers as they lie in memory, and each string
// after its length in four bytes.

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "kernels/core/run_context.h"
#include "proto/byte_reader.h"

namespace tensord::triton {

// Bytes that are read once, in any order and from any thread. They may change meanwhile.
struct RawBytes {
  static RawBytes Of(ByteReader reader);

  int64_t size = 0;
  std::function<absl::Status(int64_t offset, std::span<std::byte> target)> read;
};

// What DecodeRaw charges. Fails if `size` bytes cannot hold a tensor of `spec`.
absl::StatusOr<int64_t> RawFootprint(const TensorSpec& spec, int64_t size);

absl::StatusOr<Tensor> DecodeRaw(const TensorSpec& spec, const RawBytes& bytes,
                                 const Environment& environment);

// A tensor whose bytes are the raw form of `tensor`: that itself, unless it holds strings.
absl::StatusOr<Tensor> EncodeRaw(const Tensor& tensor, const Environment& environment);

}  // namespace tensord::triton
