// Transform and RotateWithOffset: each pixel of the result looks up a point of its source.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/image/kernels.h"
#include "kernels/image/tiles.h"

namespace tensord::image {
namespace {

constexpr Nanoseconds kCostPerElement = 4;

// In pixels. A point with NaN in it is outside every image.
struct Point {
  double x;
  double y;
};

struct Warp {
  Images source;
  Images result;
  bool bilinear = false;
  std::vector<float> fill;  // For points outside: one value, or one for each channel.
};

// Reads one tile's channels of one source image.
class Sampler {
 public:
  Sampler(const Warp& warp, const Tile& tile, const float* x)
      : images_(warp.source),
        channels_(tile.channels.size()),
        pixels_(x + images_.Offset(tile.image, 0) + tile.channels.begin) {
    for (int64_t c = 0; c < channels_; ++c) fill_[c] = warp.fill[warp.fill.size() == 1 ? 0 : c];
  }

  void Nearest(Point point, float* y) const {
    const float* pixel = Pixel(Floor(point.y + 0.5), Floor(point.x + 0.5));
    for (int64_t c = 0; c < channels_; ++c) y[c] = pixel[c];
  }

  void Bilinear(Point point, float* y) const {
    const int64_t row = Floor(point.y);
    const int64_t column = Floor(point.x);
    if (row == kFarOutside || column == kFarOutside) {
      std::copy_n(fill_.data(), channels_, y);
      return;
    }
    const auto down = static_cast<float>(point.y - static_cast<double>(row));
    const auto right = static_cast<float>(point.x - static_cast<double>(column));
    // A neighbour with no weight is not read: it may be outside, or not finite.
    const int64_t next_row = down > 0 ? row + 1 : row;
    const int64_t next_column = right > 0 ? column + 1 : column;
    const float* top_left = Pixel(row, column);
    const float* top_right = Pixel(row, next_column);
    const float* bottom_left = Pixel(next_row, column);
    const float* bottom_right = Pixel(next_row, next_column);
    for (int64_t c = 0; c < channels_; ++c) {
      const float top = top_left[c] + (top_right[c] - top_left[c]) * right;
      const float bottom = bottom_left[c] + (bottom_right[c] - bottom_left[c]) * right;
      y[c] = top + (bottom - top) * down;
    }
  }

 private:
  static constexpr int64_t kFarOutside = -2;

  static int64_t Floor(double position) {
    if (position >= 0 && position < kMaxElements) return static_cast<int64_t>(position);
    return position < 0 && position >= -1 ? -1 : kFarOutside;
  }

  const float* Pixel(int64_t row, int64_t column) const {
    const bool inside = row >= 0 && row < images_.height && column >= 0 && column < images_.width;
    return inside ? pixels_ + images_.Offset(0, row, column) : fill_.data();
  }

  const Images images_;
  const int64_t channels_;
  const float* const pixels_;
  std::array<float, kMaxTileRowElements> fill_;
};

// `locate(image, point)` takes a point of the result to one of the source.
template <class Locate>
absl::Status RunWarp(RunContext& context, const Warp& warp, const Locate& locate) {
  auto* output = context.output().mutable_data<float>();
  return ForEachTile(context, warp.result, kCostPerElement, [&](const Tile& tile) {
    const Sampler sampler(warp, tile, context.input(0).data<float>());
    for (int64_t row = tile.rows.begin; row < tile.rows.end; ++row) {
      float* y = output + tile.Offset(warp.result, row);
      for (int64_t column = tile.columns.begin; column < tile.columns.end; ++column) {
        const Point point =
            locate(tile.image, {static_cast<double>(column), static_cast<double>(row)});
        if (warp.bilinear) {
          sampler.Bilinear(point, y);
        } else {
          sampler.Nearest(point, y);
        }
        y += warp.result.channels;
      }
    }
    return absl::OkStatus();
  });
}

enum class FillMode : uint8_t { kConstant, kReflect, kWrap, kNearest };

FillMode ParseFillMode(const std::string& name) {
  if (name == "reflect") return FillMode::kReflect;
  if (name == "wrap") return FillMode::kWrap;
  return name == "nearest" ? FillMode::kNearest : FillMode::kConstant;
}

// Brings a position into an axis of `size` pixels, unless the mode is kConstant.
double Extend(FillMode mode, double position, int64_t size) {
  const auto length = static_cast<double>(size);
  const double last = length - 1;
  if (mode == FillMode::kConstant || (position >= 0 && position <= last)) return position;
  if (size == 1 && std::isfinite(position)) return 0;
  if (mode == FillMode::kReflect) {
    // The mirrors stand half a pixel beyond each end.
    const double phase = std::fmod(std::abs(position + 0.5), 2 * length);
    position = std::min(phase, 2 * length - phase) - 0.5;
  } else if (mode == FillMode::kWrap) {
    // TensorFlow counts the periods by the last position, and not by the length.
    position -= length * (std::trunc(position / last) - (position < 0 ? 1 : 0));
  }
  return std::clamp(position, 0.0, last);
}

absl::Status RunTransform(RunContext& context, const Warp& warp, FillMode mode) {
  const auto* transforms = context.input(1).data<float>();
  const int64_t stride = context.input(1).dim(0) == 1 ? 0 : 8;
  return RunWarp(context, warp, [&](int64_t image, Point p) -> Point {
    const float* t = transforms + image * stride;
    const double depth = t[6] * p.x + t[7] * p.y + 1;
    if (depth == 0) return {NAN, NAN};
    return {Extend(mode, (t[0] * p.x + t[1] * p.y + t[2]) / depth, warp.source.width),
            Extend(mode, (t[3] * p.x + t[4] * p.y + t[5]) / depth, warp.source.height)};
  });
}

absl::StatusOr<Plan> PlanTransform(const CallSpec& call) {
  const TensorSpec& image = call.input(0);
  const TensorSpec& transforms = call.input(1);
  const Attrs& attrs = call.attrs();
  RETURN_IF_ERROR(CheckRank("image", image, 4));
  if (transforms.shape != Shape{1, 8} && transforms.shape != Shape{image.dim(0), 8}) {
    return InvalidArgument(
        "transforms must be [1,8], or have a row of 8 for each of image %s, got %s", image,
        transforms);
  }
  Shape shape = image.shape;
  if (attrs.Has("outputShape")) {
    ASSIGN_OR_RETURN(shape, SampledShape("image", image, image.dim(0), attrs, "outputShape"));
  }
  const Warp warp = {Images::Of(image.shape),
                     Images::Of(shape),
                     attrs.String("interpolation") == "bilinear",
                     {static_cast<float>(attrs.Float("fillValue"))}};
  const FillMode mode = ParseFillMode(attrs.String("fillMode"));
  return Plan{
      .outputs = {{image.dtype, shape}},
      .cost = kCostPerElement * static_cast<double>(shape.num_elements()),
      .run = [=](RunContext& context) { return RunTransform(context, warp, mode); },
  };
}

absl::StatusOr<std::vector<float>> ReadRotationFill(const Attrs& attrs, const TensorSpec& image) {
  constexpr float kOpaque = 255;
  const std::vector<double> given = attrs.Floats("fillValue");
  if (given.size() != 1 && (given.size() != 3 || image.dim(3) > 4)) {
    return InvalidArgument(
        "fillValue must be one number, or three for an image of up to 4 channels, got %d for %s",
        given.size(), image);
  }
  std::vector<float> fill(given.begin(), given.end());
  if (fill.size() == 3) fill.push_back(kOpaque);
  return fill;
}

absl::StatusOr<Plan> PlanRotate(const CallSpec& call) {
  const TensorSpec& image = call.input(0);
  const Attrs& attrs = call.attrs();
  RETURN_IF_ERROR(CheckRank("image", image, 4));
  const std::vector<double> fractions = attrs.Floats("center");
  if (fractions.empty() || fractions.size() > 2) {
    return InvalidArgument("center must be one number or [x, y], got %d numbers", fractions.size());
  }
  Warp warp = {Images::Of(image.shape), Images::Of(image.shape)};
  ASSIGN_OR_RETURN(warp.fill, ReadRotationFill(attrs, image));
  const Point center = {static_cast<double>(warp.source.width) * fractions.front(),
                        static_cast<double>(warp.source.height) * fractions.back()};
  const double sine = std::sin(attrs.Float("radians"));
  const double cosine = std::cos(attrs.Float("radians"));
  const auto rotate = [=](int64_t, Point p) -> Point {
    const Point arm = {p.x - center.x, p.y - center.y};
    return {arm.x * cosine - arm.y * sine + center.x, arm.x * sine + arm.y * cosine + center.y};
  };
  return Plan{
      .outputs = {image},
      .cost = kCostPerElement * static_cast<double>(image.num_elements()),
      .run = [=](RunContext& context) { return RunWarp(context, warp, rotate); },
  };
}

Kernel TransformKernel() {
  return {
      .name = "Transform",
      .doc =
          "Warps images [batch, height, width, channels]. A row [a, b, c, d, e, f, g, h] of "
          "transforms takes the result's (x, y) from (ax + by + c, dx + ey + f) / (gx + hy + 1).",
      .inputs = {NumberInput("image", kRealsTo32), NumberInput("transforms", kRealsTo32)},
      .attrs = {{.name = "interpolation",
                 .type = AttrType::kString,
                 .default_value = "nearest",
                 .doc = "How to sample between pixels.",
                 .choices = {"nearest", "bilinear"}},
                {.name = "fillMode",
                 .type = AttrType::kString,
                 .default_value = "constant",
                 .doc = "How the image goes on beyond its edges.",
                 .choices = {"constant", "reflect", "wrap", "nearest"}},
                {"fillValue", AttrType::kFloat, 0.0, "What lies outside, for the constant mode."},
                {"outputShape", AttrType::kInts, kNullAttr,
                 "The result's [height, width]; the image's if left out.", 0}},
      .arithmetic = Arithmetic::kFractional,
      .example = "image=float32[1,2,2,1]:[1,2,3,4] transforms=[[1,0,1,0,1,0,0,0]]",
      .plan = PlanTransform,
  };
}

Kernel RotateKernel() {
  return {
      .name = "RotateWithOffset",
      .doc =
          "Rotates images [batch, height, width, channels] anticlockwise, taking the nearest "
          "pixel.",
      .inputs = {NumberInput("image", kRealsTo32)},
      .attrs =
          {{"radians", AttrType::kFloat, std::nullopt, "The angle."},
           {"fillValue", AttrType::kFloats, 0.0,
            "What lies outside: one number, or [red, green, blue], with 255 for a fourth channel."},
           {"center", AttrType::kFloats, 0.5,
            "The pivot, in fractions of the image: one number or [x, y]."}},
      .arithmetic = Arithmetic::kFractional,
      .example = "image=float32[1,2,2,1]:[1,2,3,4] radians=1.5",
      .plan = PlanRotate,
  };
}

}  // namespace

std::vector<Kernel> WarpKernels() { return {TransformKernel(), RotateKernel()}; }

}  // namespace tensord::image
