#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/core/run_context.h"
#include "kernels/linalg/epilogue.h"
#include "kernels/linalg/onednn.h"
#include "kernels/nn/convolution.h"

namespace tensord::nn {

// A dense 2D convolution cut into tiles of one size, which one piece of oneDNN's code computes. A
// tile is some whole images or some rows of one, and a group of the output channels.
class DirectTiling {
 public:
  // Nothing if the convolution is too small to repay compiling, or its window is unusual.
  static std::optional<DirectTiling> For(const Convolution& conv);

  // Estimates of the scratch memory: once, and for each worker.
  int64_t filter_bytes() const;
  int64_t tile_bytes() const { return input_bytes() + output_bytes(); }

  // False, with nothing written, if matrix products would be faster.
  absl::StatusOr<bool> TryRun(const RunContext& context, const Tensor& x, const Tensor& filter,
                              const linalg::Epilogue& epilogue, Tensor& y) const;

 private:
  explicit DirectTiling(const Convolution& conv);

  // Makes the tile about half as large. False if it cannot.
  bool Shrink();

  bool has_whole_images() const { return rows_ == window_.height().output; }
  int64_t bands() const {
    return window_.batch / images_ * CeilDiv(window_.height().output, rows_);
  }
  int64_t groups() const { return output_channels_ / channels_; }
  int64_t pixels() const { return images_ * rows_ * window_.width().output; }
  int64_t input_rows() const;
  int64_t input_bytes() const;
  int64_t output_bytes() const;
  Nanoseconds tile_cost() const;
  linalg::CompiledConvolution::Sizes TileSizes() const;

  // The rows of the input that a band of output rows reads. They are copied to `scratch` if some of
  // them are padding.
  const float* BandInput(const float* x, int64_t image, int64_t first_row, float* scratch) const;

  Window window_;
  int64_t output_channels_;

  // The tile. `images_` divides the batch, and `channels_` the output channels.
  int64_t images_;
  int64_t rows_;
  int64_t channels_;
};

}  // namespace tensord::nn
