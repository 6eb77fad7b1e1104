#include "kernels/image/tiles.h"

#include <algorithm>

#include "kernels/core/status_macros.h"

namespace tensord::image {
namespace {

// What a tile works out for its columns is shared by this many rows, or by a tile's time.
constexpr int64_t kMinTileRows = 16;
constexpr Nanoseconds kTileCost = 30e3;

// Cuts `size` into pieces of at most `longest`.
class Cuts {
 public:
  Cuts(int64_t size, int64_t longest)
      : size_(size), count_(CeilDiv(size, longest)), length_(CeilDiv(size, count_)) {}

  int64_t count() const { return count_; }
  int64_t length() const { return length_; }

  // Takes this axis's digit off the number of a tile.
  Interval Take(int64_t& number) const {
    const int64_t begin = number % count_ * length_;
    number /= count_;
    return {begin, std::min(begin + length_, size_)};
  }

 private:
  int64_t size_;
  int64_t count_;
  int64_t length_;
};

}  // namespace

absl::StatusOr<Shape> SampledShape(std::string_view source_name, const TensorSpec& source,
                                   int64_t batch, const Attrs& attrs, std::string_view size_name) {
  const Dims size = attrs.Ints(size_name);
  if (size.size() != 2) {
    return InvalidArgument("%s must be [height, width], got %s", size_name, FormatInts(size));
  }
  Shape shape = {batch, size[0], size[1], source.dim(3)};
  RETURN_IF_ERROR(WithContext(CheckShape(shape), size_name));
  if (shape.num_elements() > 0 && source.dim(1) * source.dim(2) == 0) {
    return InvalidArgument("%s %s has no pixels to sample", source_name, source);
  }
  return shape;
}

absl::Status ForEachTile(const RunContext& context, const Images& images,
                         Nanoseconds cost_per_element,
                         absl::FunctionRef<absl::Status(const Tile&)> body) {
  if (images.elements() == 0) return absl::OkStatus();
  const Cuts channels(images.channels, kMaxTileRowElements);
  const Cuts columns(
      images.width, std::clamp<int64_t>(kMaxTileRowElements / images.channels, 1, kMaxTileColumns));
  const Nanoseconds row_cost =
      10 + cost_per_element * static_cast<double>(columns.length() * channels.length());
  const Cuts rows(images.height,
                  std::max(kMinTileRows, static_cast<int64_t>(kTileCost / row_cost)));
  return context.ParallelFor(images.batch * rows.count() * columns.count() * channels.count(),
                             row_cost * static_cast<double>(rows.length()),
                             [&](int64_t begin, int64_t end) {
                               for (int64_t i = begin; i < end; ++i) {
                                 Tile tile = {.image = i};
                                 tile.channels = channels.Take(tile.image);
                                 tile.columns = columns.Take(tile.image);
                                 tile.rows = rows.Take(tile.image);
                                 RETURN_IF_ERROR(body(tile));
                               }
                               return absl::OkStatus();
                             });
}

}  // namespace tensord::image
