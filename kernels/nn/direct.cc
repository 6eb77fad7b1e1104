#include "kernels/nn/direct.h"

#include <algorithm>
#include <memory>

#include "kernels/core/block_allocator.h"
#include "kernels/core/status_macros.h"
#include "kernels/linalg/matmul.h"

namespace tensord::nn {
namespace {

using linalg::CompiledConvolution;

constexpr Nanoseconds kMinCost = 50e3;
constexpr Nanoseconds kMaxTileCost = 6e6;
constexpr int kWantedTiles = 4;
constexpr int64_t kMaxTileBytes = 512 << 10;

// Packing cannot be cancelled.
constexpr int64_t kMaxFilterBytes = 32 << 20;

// With fewer output pixels, packing a filter for one use costs more than it saves.
constexpr int64_t kMinPixelsToPackFor = 512;

// oneDNN's code works on this many output channels at once, or a multiple.
constexpr int64_t kChannelBlock = 64;

constexpr int64_t kFloatBytes = sizeof(float);

constexpr int64_t WholeLines(int64_t bytes) {
  return CeilDiv(bytes, kCacheLineBytes) * kCacheLineBytes;
}

// The windows of real networks. oneDNN's code grows with the window and the padding.
bool IsOrdinary(const WindowAxis& axis) {
  constexpr int64_t kMaxSize = 11;
  constexpr int64_t kMaxStride = 4;
  constexpr int64_t kMaxLength = 4096;
  return axis.size <= kMaxSize && axis.stride <= kMaxStride && axis.dilation <= kMaxStride &&
         axis.extent() <= axis.input && axis.input <= kMaxLength &&
         axis.pad_before < axis.extent() && axis.pad_after() < axis.extent();
}

}  // namespace

DirectTiling::DirectTiling(const Convolution& conv)
    : window_(conv.window),
      output_channels_(conv.output_channels),
      images_(conv.window.batch),
      rows_(conv.window.height().output),
      channels_(conv.output_channels) {}

std::optional<DirectTiling> DirectTiling::For(const Convolution& conv) {
  const Window& window = conv.window;
  if (window.spatial_rank != 2 || window.taps() == 1 || window.input_channels == 0 ||
      !IsOrdinary(window.height()) || !IsOrdinary(window.width())) {
    return std::nullopt;
  }
  DirectTiling tiling(conv);
  if (tiling.pixels() == 0 || tiling.channels_ == 0 || tiling.tile_cost() < kMinCost ||
      tiling.filter_bytes() > kMaxFilterBytes) {
    return std::nullopt;
  }
  const auto too_large = [&] {
    return tiling.tile_cost() > kMaxTileCost || tiling.tile_bytes() > kMaxTileBytes ||
           (tiling.bands() * tiling.groups() < kWantedTiles && tiling.tile_cost() > kMinCost);
  };
  while (too_large() && tiling.Shrink()) {
  }
  if (tiling.tile_cost() > kMaxTileCost) return std::nullopt;
  return tiling;
}

bool DirectTiling::Shrink() {
  constexpr int64_t kMaxImages = 256;
  const bool can_halve_channels = channels_ % (2 * kChannelBlock) == 0;
  if (can_halve_channels && (2 * channels_ > pixels() || (images_ == 1 && rows_ == 1))) {
    channels_ /= 2;
  } else if (images_ > 1) {
    images_ = std::min(images_ / 2, kMaxImages);
    while (window_.batch % images_ != 0) --images_;
  } else if (rows_ > 1) {
    rows_ = CeilDiv(rows_, 2);
  } else {
    return false;
  }
  return true;
}

int64_t DirectTiling::input_rows() const {
  const WindowAxis& height = window_.height();
  return has_whole_images() ? height.input : (rows_ - 1) * height.stride + height.extent();
}

int64_t DirectTiling::filter_bytes() const {
  return window_.taps() * window_.input_channels * output_channels_ * kFloatBytes;
}

int64_t DirectTiling::input_bytes() const {
  return WholeLines(images_ * input_rows() * window_.width().input * window_.input_channels *
                    kFloatBytes);
}

int64_t DirectTiling::output_bytes() const {
  return WholeLines(pixels() * channels_ * kFloatBytes);
}

Nanoseconds DirectTiling::tile_cost() const {
  return linalg::ProductCost(pixels(), channels_, window_.taps() * window_.input_channels);
}

CompiledConvolution::Sizes DirectTiling::TileSizes() const {
  const WindowAxis& h = window_.height();
  const WindowAxis& w = window_.width();
  return {.images = images_,
          .input_channels = window_.input_channels,
          .output_channels = channels_,
          .filter_row_length = output_channels_,
          .input = {input_rows(), w.input},
          .output = {rows_, w.output},
          .filter = {h.size, w.size},
          .stride = {h.stride, w.stride},
          .dilation = {h.dilation, w.dilation},
          .pad_before = {has_whole_images() ? h.pad_before : 0, w.pad_before}};
}

const float* DirectTiling::BandInput(const float* x, int64_t image, int64_t first_row,
                                     float* scratch) const {
  const WindowAxis& height = window_.height();
  const int64_t row_length = window_.width().input * window_.input_channels;
  const float* rows = x + image * height.input * row_length;
  if (has_whole_images()) return rows;
  const int64_t top = first_row * height.stride - height.pad_before;
  if (top >= 0 && top + input_rows() <= height.input) return rows + top * row_length;
  for (int64_t i = 0; i < input_rows(); ++i) {
    if (top + i >= 0 && top + i < height.input) {
      std::copy_n(rows + (top + i) * row_length, row_length, scratch + i * row_length);
    } else {
      std::fill_n(scratch + i * row_length, row_length, 0.0F);
    }
  }
  return scratch;
}

absl::StatusOr<bool> DirectTiling::TryRun(const RunContext& context, const Tensor& x,
                                          const Tensor& filter, const linalg::Epilogue& epilogue,
                                          Tensor& y) const {
  if (!filter.buffer()->long_lived() && bands() * pixels() < kMinPixelsToPackFor) return false;
  const std::shared_ptr<const CompiledConvolution> code = CompiledConvolution::For(TileSizes());
  if (code == nullptr) return false;

  const int64_t group_bytes = WholeLines(code->packed_bytes());
  const auto pack = [&](std::byte* packed) {
    for (int64_t group = 0; group < groups(); ++group) {
      RETURN_IF_ERROR(
          code->PackFilter(filter.data<float>() + group * channels_, packed + group * group_bytes));
    }
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const BufferPtr packed,
                   context.Packed(filter, code->packed_layout(), groups() * group_bytes, pack));

  const int64_t height = window_.height().output;
  const int64_t width = window_.width().output;
  const int64_t bands_per_image = CeilDiv(height, rows_);
  const auto run_tiles = [&](int64_t begin, int64_t end, std::byte* scratch) {
    auto* input = reinterpret_cast<float*>(scratch);
    auto* output = reinterpret_cast<float*>(scratch + input_bytes());
    for (int64_t tile = begin; tile < end; ++tile) {
      const int64_t group = tile / bands();
      const int64_t image = tile % bands() / bands_per_image * images_;
      const int64_t row = tile % bands_per_image * rows_;
      RETURN_IF_ERROR(code->Run(BandInput(x.data<float>(), image, row, input),
                                packed->data() + group * group_bytes, output,
                                scratch + tile_bytes()));
      const linalg::Tile place = {.first_row = (image * height + row) * width,
                                  .rows = images_ * std::min(rows_, height - row) * width,
                                  .first_column = group * channels_,
                                  .columns = channels_};
      epilogue.Apply(output, channels_, place, y.mutable_data<float>(), output_channels_);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(context.ParallelForWithScratch(bands() * groups(), tile_cost(),
                                                 tile_bytes() + code->scratch_bytes(), run_tiles));
  return true;
}

}  // namespace tensord::nn
