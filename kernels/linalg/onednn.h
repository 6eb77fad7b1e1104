// All that the kernels use of oneDNN, for versions 2 and 3 alike. Everything here computes on the
// calling thread alone, and may be called from many threads at once.

#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "kernels/core/status.h"
#include "kernels/linalg/product.h"

namespace tensord::linalg {

// Requires that no size of `product` is zero.
absl::Status Sgemm(const Product<float>& product);

// A 2D convolution of channels-last images, compiled for one shape.
class CompiledConvolution {
 public:
  using Pair = std::array<int64_t, 2>;  // Height and width.

  struct Sizes {
    int64_t images;
    int64_t input_channels;
    int64_t output_channels;
    int64_t filter_row_length;  // The output channels of the whole filter that a part is cut from.
    Pair input;
    Pair output;
    Pair filter;
    Pair stride;
    Pair dilation;
    Pair pad_before;

    bool operator==(const Sizes& other) const = default;

    template <class Hash>
    friend Hash AbslHashValue(Hash hash, const Sizes& s) {
      return Hash::combine(std::move(hash), s.images, s.input_channels, s.output_channels,
                           s.filter_row_length, s.input, s.output, s.filter, s.stride, s.dilation,
                           s.pad_before);
    }
  };

  // Compiling takes about a millisecond, so the most recently used are kept. Null if oneDNN has no
  // tuned code for these sizes.
  static std::shared_ptr<const CompiledConvolution> For(const Sizes& sizes);

  virtual ~CompiledConvolution() = default;

  // Names the layout that PackFilter writes.
  virtual const std::string& packed_layout() const = 0;
  virtual int64_t packed_bytes() const = 0;
  virtual int64_t scratch_bytes() const = 0;

  // `filter` is [height, width, input channels, filter_row_length].
  virtual absl::Status PackFilter(const float* filter, std::byte* packed) const = 0;

  virtual absl::Status Run(const float* x, const std::byte* packed, float* y,
                           std::byte* scratch) const = 0;
};

}  // namespace tensord::linalg
