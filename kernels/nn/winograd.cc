#include "kernels/nn/winograd.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <vector>

#include "kernels/core/convert.h"
#include "kernels/core/status_macros.h"
#include "kernels/linalg/block_product.h"
#include "kernels/linalg/matmul.h"
#include "kernels/linalg/packed_matrix.h"
#include "kernels/linalg/tile_product.h"
#include "kernels/nn/winograd_loops.h"

namespace tensord::nn {
namespace {

constexpr int kTaps = 3;
constexpr int64_t kPanel = linalg::kPanelColumns<float>;
constexpr int64_t kFloatBytes = sizeof(float);

// With fewer channels, getting to the points and back takes what the products save.
constexpr int64_t kMinChannels = 32;
constexpr int64_t kMaxDepth = 4096;
constexpr int64_t kMaxDilation = 32;

// Six points along the width make a filter nearly three times as large. Wider layers have too few
// pixels to repay reading that. Along the height as well, they would err three times as much as
// plain sums.
constexpr int64_t kMaxWeightsForSixPoints = 128 * 128;

// The output channels that are computed at all points, and taken back, before the next are.
constexpr int64_t kMaxChunkPanels = 4;

// What follows from the filter's shape alone.
struct Scheme {
  Scheme(int64_t height, int64_t width, int64_t inputs, int64_t outputs)
      : height_points(height == 1 ? 1 : 4),
        width_points(height == 1 || inputs * outputs <= kMaxWeightsForSixPoints ? 6 : 4),
        groups(CeilDiv(width, kTaps)),
        depth(groups * inputs),
        chunks(CeilDiv(outputs, kMaxChunkPanels * kPanel)),
        chunk(CeilDiv(outputs, chunks * kPanel) * kPanel) {}

  static Scheme Of(const Shape& filter) {
    return {filter.rank() == 4 ? filter.dim(0) : 1, filter.dim(-3), filter.dim(-2), filter.dim(-1)};
  }

  int points() const { return height_points * width_points; }
  int tile_height() const { return std::max(height_points - 2, 1); }
  int tile_width() const { return width_points - 2; }

  // The last chunk overlaps the one before it.
  int64_t ChunkStart(int64_t index, int64_t outputs) const {
    return std::min(index * chunk, outputs - chunk);
  }

  // Filters along one axis stay float32: rounded points add half again to the error of a voice.
  linalg::PackedMatrix::Source Source(bool for_dots) const {
    for_dots = for_dots && height_points > 1;
    return {for_dots ? DType::kBFloat16 : DType::kFloat32,
            depth,
            chunk,
            chunks * points(),
            /*transposed=*/false,
            for_dots};
  }

  int height_points;
  int width_points;
  int64_t groups;  // Of three taps along the width.
  int64_t depth;
  int64_t chunks;
  int64_t chunk;
};

// What tap `tap` counts for at a point: its power, over the point's distances to the others.
double TapFactor(int points, int point, int tap) {
  if (points == 1) return 1;
  if (point == points - 1) return tap == kTaps - 1 ? 1 : 0;
  const std::vector<double> places =
      points == 4 ? std::vector<double>{0, 1, -1}
                  : std::vector<double>{0, kNearPoint, -kNearPoint, kFarPoint, -kFarPoint};
  double factor = std::pow(places[point], tap);
  for (const double other : places) factor /= other == places[point] ? 1 : places[point] - other;
  return factor;
}

absl::Status TransformFilter(RunContext& context, const linalg::PackedMatrix::Source& source) {
  const Tensor& filter = context.input(0);
  const Scheme scheme = Scheme::Of(filter.shape());
  const int64_t width = filter.dim(-3);
  const int64_t inputs = filter.dim(-2);
  const int64_t outputs = filter.dim(-1);
  const int rows = scheme.height_points == 1 ? 1 : kTaps;
  std::vector<double> factors;
  for (int point = 0; point < scheme.points(); ++point) {
    for (int tap = 0; tap < rows * kTaps; ++tap) {
      factors.push_back(TapFactor(scheme.height_points, point / scheme.width_points, tap / kTaps) *
                        TapFactor(scheme.width_points, point % scheme.width_points, tap % kTaps));
    }
  }
  ASSIGN_OR_RETURN(
      Tensor plain,
      context.Temporary(
          {source.dtype, {scheme.depth, scheme.chunks, scheme.points(), scheme.chunk}}));
  const auto transform = [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t point = item % scheme.points();
      const int64_t step = item / scheme.points() / scheme.chunks;
      const float* const first = filter.data<float>() + step % inputs * outputs +
                                 scheme.ChunkStart(item / scheme.points() % scheme.chunks, outputs);
      std::array<double, kMaxChunkPanels * kPanel> sums = {};
      for (int tap = 0; tap < rows * kTaps; ++tap) {
        const int64_t x = step / inputs * kTaps + tap % kTaps;
        const double factor = factors[point * rows * kTaps + tap];
        if (x >= width || factor == 0) continue;
        const float* const weights = first + (tap / kTaps * width + x) * inputs * outputs;
        for (int64_t i = 0; i < scheme.chunk; ++i) sums[i] += factor * weights[i];
      }
      ConvertElements(DType::kFloat64, sums.data(), source.dtype,
                      plain.mutable_data() + item * scheme.chunk * ElementBytes(source.dtype),
                      scheme.chunk);
    }
  };
  RETURN_IF_ERROR(
      context.ParallelFor(plain.num_elements() / scheme.chunk, 4.0 * scheme.chunk, transform));
  return linalg::PackedMatrix::Pack(context, source, plain, context.output());
}

// Tiles go by rows. With dilation, a band of so many tiles interleaves to cover adjacent pixels.
class Tiling {
 public:
  explicit Tiling(const Convolution& conv)
      : window(conv.window),
        scheme(window.height().size, window.width().size, window.input_channels,
               conv.output_channels),
        outputs(conv.output_channels),
        dilation(window.width().dilation),
        band_width(scheme.tile_width() * dilation),
        bands_in_row(CeilDiv(window.width().output, band_width)),
        rows_in_image(CeilDiv(window.height().output, scheme.tile_height())),
        bands(window.batch * rows_in_image * bands_in_row) {}

  // A block's points should stay in the cache, but its tiles must be worth reading the filter for.
  int64_t max_block_bands() const {
    const int64_t filter_bytes = scheme.points() * scheme.depth * outputs * kFloatBytes;
    const int64_t tiles = scheme.height_points == 1 ? 48 : filter_bytes <= (1 << 20) ? 24 : 66;
    return std::min(bands, CeilDiv(tiles, dilation));
  }

  // Between points. The padding keeps them out of each other's sets of the cache.
  int64_t Stride(int64_t row_length) const {
    return CeilDiv(max_block_bands() * dilation * row_length, 2 * kPanel) * 2 * kPanel + kPanel;
  }

  int64_t scratch_bytes() const {
    return linalg::kMaxTileScratchBytes +
           (scheme.points() * (Stride(scheme.depth) + Stride(scheme.chunk)) +
            window.input_channels + scheme.chunk) *
               kFloatBytes;
  }

  Nanoseconds cost() const {
    const auto tiles = static_cast<double>(bands * dilation);
    return scheme.points() * (linalg::ProductCost(tiles, outputs, scheme.depth) +
                              0.3 * tiles * (scheme.depth + outputs));
  }

  // Calls `visit(image, y, x, count)` on the bands of each row within [begin, end).
  template <class Visitor>
  void ForEachRow(int64_t begin, int64_t end, const Visitor& visit) const {
    for (int64_t row = begin / bands_in_row; begin < end; ++row) {
      const int64_t count = std::min(end, (row + 1) * bands_in_row) - begin;
      visit(row / rows_in_image, row % rows_in_image * scheme.tile_height(),
            (begin - row * bands_in_row) * band_width, count);
      begin += count;
    }
  }

  // Calls `visit(tile, image, y, x)` with the first output pixel of each, numbered from 0.
  template <class Visitor>
  void ForEachTile(int64_t begin, int64_t end, const Visitor& visit) const {
    int64_t tile = 0;
    ForEachRow(begin, end, [&](int64_t image, int64_t y, int64_t x, int64_t count) {
      for (; count > 0; --count, x += band_width) {
        for (int64_t i = 0; i < dilation; ++i) visit(tile++, image, y, x + i);
      }
    });
  }

  const Window& window;
  const Scheme scheme;
  const int64_t outputs;
  const int64_t dilation;
  const int64_t band_width;
  const int64_t bands_in_row;
  const int64_t rows_in_image;
  const int64_t bands;
};

// The bands [begin, end), on one thread.
class Block {
 public:
  Block(const Tiling& tiling, int64_t begin, int64_t end, std::byte* scratch)
      : t_(tiling),
        scheme_(tiling.scheme),
        loops_(ChooseWinogradLoops(scheme_.height_points, scheme_.width_points)),
        begin_(begin),
        end_(end),
        input_stride_(t_.Stride(scheme_.depth)),
        output_stride_(t_.Stride(scheme_.chunk)),
        tile_scratch_(scratch),
        inputs_(reinterpret_cast<float*>(scratch + linalg::kMaxTileScratchBytes)),
        outputs_(inputs_ + scheme_.points() * input_stride_),
        nowhere_(outputs_ + scheme_.points() * output_stride_),
        zeros_(nowhere_ + scheme_.chunk) {}

  void Read(const float* image) const {
    const WindowAxis& h = t_.window.height();
    const WindowAxis& w = t_.window.width();
    const int64_t channels = t_.window.input_channels;
    std::fill_n(zeros_, channels, 0);
    t_.ForEachTile(begin_, end_, [&](int64_t tile, int64_t batch, int64_t top, int64_t left) {
      for (int64_t group = 0; group < scheme_.groups; ++group) {
        std::array<const float*, kMaxPoints * kMaxPoints> pixels;
        List(pixels.data(), image + batch * h.input * w.input * channels, zeros_, channels,
             {top - h.pad_before, scheme_.height_points, h.input},
             {left - w.pad_before + group * kTaps * t_.dilation, scheme_.width_points, w.input});
        loops_.to_points(pixels.data(), channels, inputs_ + tile * scheme_.depth + group * channels,
                         input_stride_);
      }
    });
  }

  absl::Status Multiply(const Environment& environment, const linalg::PackedMatrix& filter,
                        int64_t chunk) const {
    linalg::Product<float> product = {.rows = (end_ - begin_) * t_.dilation,
                                      .columns = scheme_.chunk,
                                      .depth = scheme_.depth,
                                      .a = {inputs_, scheme_.depth},
                                      .y = outputs_,
                                      .y_stride = scheme_.chunk,
                                      .packed_b = &filter,
                                      .packed_index = chunk * scheme_.points()};
    const linalg::TileMultiplier<float> multiplier(product);
    for (int point = 0; point < scheme_.points(); ++point, ++product.packed_index) {
      RETURN_IF_ERROR(multiplier.Run(environment, product, {0, product.rows, 0, product.columns},
                                     tile_scratch_));
      product.a.data += input_stride_;
      product.y += output_stride_;
    }
    return environment.Checkpoint();
  }

  // Gives whether all is finite.
  bool Write(int64_t chunk, const linalg::Epilogue& epilogue, float* image) const {
    const WindowAxis& h = t_.window.height();
    const WindowAxis& w = t_.window.width();
    // Where chunks overlap, the channels are the earlier one's.
    const int64_t column = chunk * scheme_.chunk;
    const int64_t skipped = column - scheme_.ChunkStart(chunk, t_.outputs);
    const int64_t columns = scheme_.chunk - skipped;
    bool finite = true;
    t_.ForEachTile(begin_, end_, [&](int64_t tile, int64_t batch, int64_t top, int64_t left) {
      std::array<float*, kMaxPoints * kMaxPoints> pixels;
      List(pixels.data(), image + batch * h.output * w.output * t_.outputs + column, nowhere_,
           t_.outputs, {top, scheme_.tile_height(), h.output},
           {left, scheme_.tile_width(), w.output});
      finite &= loops_.to_pixels(outputs_ + tile * scheme_.chunk + skipped, output_stride_, columns,
                                 pixels.data());
    });
    t_.ForEachRow(begin_, end_, [&](int64_t batch, int64_t top, int64_t left, int64_t count) {
      for (int64_t y = top; y < std::min(top + scheme_.tile_height(), h.output); ++y) {
        const linalg::Tile tile = {(batch * h.output + y) * w.output + left,
                                   std::min(count * t_.band_width, w.output - left), column,
                                   columns};
        epilogue.Apply(image + tile.first_row * t_.outputs + column, t_.outputs, tile, image,
                       t_.outputs);
      }
    });
    return finite;
  }

 private:
  struct Span {
    int64_t first;
    int count;
    int64_t size;  // Of the image.
  };

  template <class T>
  void List(T** pixels, T* image, std::type_identity_t<T>* outside, int64_t channels, Span rows,
            Span columns) const {
    for (int64_t y = rows.first; y < rows.first + rows.count; ++y) {
      for (int64_t i = 0, x = columns.first; i < columns.count; ++i, x += t_.dilation) {
        const bool is_inside = y >= 0 && y < rows.size && x >= 0 && x < columns.size;
        *pixels++ = is_inside ? image + (y * columns.size + x) * channels : outside;
      }
    }
  }

  const Tiling& t_;
  const Scheme& scheme_;
  const WinogradLoops loops_;
  const int64_t begin_, end_;
  const int64_t input_stride_, output_stride_;
  std::byte* const tile_scratch_;
  float* const inputs_;
  float* const outputs_;
  float* const nowhere_;
  float* const zeros_;
};

}  // namespace

bool SuitsWinograd(const Shape& filter) {
  if (filter.rank() != 3 && filter.rank() != 4) return false;
  const int64_t height = filter.rank() == 4 ? filter.dim(0) : 1;
  const int64_t width = filter.dim(-3);
  const bool is_long = height == 1 && width >= kTaps && width != kTaps + 1;
  return (is_long || (height == kTaps && width == kTaps)) && filter.dim(-1) % kPanel == 0 &&
         std::min(filter.dim(-2), filter.dim(-1)) >= kMinChannels &&
         Scheme::Of(filter).depth <= kMaxDepth;
}

const Kernel& WinogradFilterKernel() {
  const auto plan = [](const CallSpec& call) {
    const auto source = Scheme::Of(call.input(0).shape).Source(call.attrs().Bool("forDots"));
    const TensorSpec packed = source.PackedSpec();
    return Plan{.outputs = {packed},
                .cost = static_cast<double>(packed.bytes()),
                .run = [source](RunContext& context) { return TransformFilter(context, source); },
                .scratch_bytes = packed.bytes()};
  };
  static const auto* const kernel = new Kernel{.name = "WinogradFilter",
                                               .doc = "",
                                               .inputs = {{"filter", {DType::kFloat32}}},
                                               .attrs = {{"forDots", AttrType::kBool, false}},
                                               .example = "",
                                               .plan = plan};
  return *kernel;
}

std::optional<Estimate> EstimateWinograd(const Convolution& conv) {
  constexpr int64_t kMinTiles = 9;
  constexpr double kMinSaving = 1.25;
  const Window& window = conv.window;
  if (window.height().stride != 1 || window.width().stride != 1 || window.height().dilation != 1 ||
      window.width().dilation > kMaxDilation) {
    return std::nullopt;
  }
  const Tiling tiling(conv);
  const double tiles = static_cast<double>(tiling.bands) * tiling.dilation;
  const double plain = static_cast<double>(window.batch) * window.output_pixels() * window.taps();
  if (tiles < kMinTiles ||
      kMinSaving * tiles * tiling.scheme.points() * tiling.scheme.groups > plain)
    return std::nullopt;
  return Estimate{tiling.cost(), 0, tiling.scratch_bytes()};
}

absl::StatusOr<bool> ConvolveWinograd(const RunContext& context, const Convolution& conv,
                                      const Tensor& x, const Tensor& points,
                                      const linalg::Epilogue& epilogue, Tensor& y) {
  const Tiling tiling(conv);
  const linalg::PackedMatrix filter(points);
  const int64_t workers = context.workers();
  const int64_t chunks = tiling.scheme.chunks;

  // Few blocks are cut by their channels, though each part then reads the whole input.
  int64_t blocks = CeilDiv(tiling.bands, tiling.max_block_bands());
  const int64_t parts =
      blocks % workers == 0 || blocks > 3 * workers ? 1 : std::min(chunks, workers);
  if (parts == 1) blocks = std::min(tiling.bands, CeilDiv(blocks, workers) * workers);
  const int64_t unit = tiling.dilation == 1 && tiling.bands > blocks * 2 * linalg::kStripRows &&
                               tiling.max_block_bands() % linalg::kStripRows == 0
                           ? linalg::kStripRows
                           : 1;
  const auto start = [&](int64_t block) {
    return std::min(tiling.bands, CeilDiv(tiling.bands, unit) * block / blocks * unit);
  };

  std::atomic<bool> finite = true;
  const auto convolve = [&](int64_t begin, int64_t end, std::byte* scratch) -> absl::Status {
    for (int64_t item = begin; item < end && finite; ++item) {
      const Block block(tiling, start(item / parts), start(item / parts + 1), scratch);
      block.Read(x.data<float>());
      for (int64_t chunk = item % parts * chunks / parts;
           chunk < (item % parts + 1) * chunks / parts; ++chunk) {
        RETURN_IF_ERROR(block.Multiply(context.environment(), filter, chunk));
        if (!block.Write(chunk, epilogue, y.mutable_data<float>())) finite = false;
      }
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(context.ParallelForWithScratch(
      blocks * parts, tiling.cost() / static_cast<double>(blocks * parts), tiling.scratch_bytes(),
      convolve));
  return finite.load();
}

}  // namespace tensord::nn
