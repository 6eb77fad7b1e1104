// Batches of images, [batch, height, width, channels], and the tiles in which they are computed.

#pragma once

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "kernels/core/attrs.h"
#include "kernels/core/run_context.h"
#include "kernels/core/shape.h"

namespace tensord::image {

struct Images {
  // Requires rank 4.
  static Images Of(const Shape& shape) {
    return {shape.dim(0), shape.dim(1), shape.dim(2), shape.dim(3)};
  }

  // The index of a pixel's first element.
  int64_t Offset(int64_t image, int64_t row, int64_t column = 0) const {
    return ((image * height + row) * width + column) * channels;
  }
  int64_t elements() const { return Offset(batch, 0); }

  int64_t batch;
  int64_t height;
  int64_t width;
  int64_t channels;
};

// The shape of `batch` images of the [height, width] in attribute `size_name`, with the channels of
// `source`, which has rank 4 and is named `source_name`. Fails if there is nothing to sample.
absl::StatusOr<Shape> SampledShape(std::string_view source_name, const TensorSpec& source,
                                   int64_t batch, const Attrs& attrs, std::string_view size_name);

struct Interval {
  int64_t size() const { return end - begin; }
  bool contains(int64_t i) const { return i >= begin && i < end; }

  int64_t begin;
  int64_t end;
};

inline constexpr int64_t kMaxTileColumns = 1024;
inline constexpr int64_t kMaxTileRowElements = 4096;

// A part of one image. It has every channel, or else a single column; so each row is contiguous.
struct Tile {
  int64_t row_elements() const { return columns.size() * channels.size(); }
  int64_t Offset(const Images& images, int64_t row) const {
    return images.Offset(image, row, columns.begin) + channels.begin;
  }

  int64_t image;
  Interval rows;
  Interval columns;
  Interval channels;
};

// Calls `body` on tiles that cover `images`, in parallel. The tiles depend on the arguments alone.
absl::Status ForEachTile(const RunContext& context, const Images& images,
                         Nanoseconds cost_per_element,
                         absl::FunctionRef<absl::Status(const Tile&)> body);

}  // namespace tensord::image
