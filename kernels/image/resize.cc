// ResizeBilinear, ResizeNearestNeighbor and their gradients.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/image/kernels.h"
#include "kernels/image/resample.h"
#include "kernels/image/resize_gradient.h"

namespace tensord::image {
namespace {

constexpr Nanoseconds kCostPerElement = 0.5;

enum class Method : uint8_t { kBilinear, kNearest };

absl::StatusOr<Resampling> ReadResampling(const Attrs& attrs, Method method, const Shape& source,
                                          const Shape& result) {
  const bool align_corners = attrs.Bool("alignCorners");
  const bool half_pixel = attrs.Bool("halfPixelCenters");
  if (align_corners && half_pixel) {
    return InvalidArgument("alignCorners and halfPixelCenters cannot both be true");
  }
  const Sampling nearest = align_corners ? Sampling::kRound : Sampling::kFloor;
  const auto map = [&](int axis) {
    const int64_t corner = align_corners && result.dim(axis) > 1 ? 1 : 0;
    return AxisMap{
        .sampling = method == Method::kBilinear ? Sampling::kLinear : nearest,
        .size = source.dim(axis),
        .step = static_cast<double>(source.dim(axis) - corner) /
                static_cast<double>(std::max<int64_t>(result.dim(axis) - corner, 1)),
        .origin = half_pixel && method == Method::kBilinear ? -0.5 : 0,
        .shift = half_pixel ? 0.5 : 0,
    };
  };
  return Resampling{Images::Of(source), Images::Of(result), map(1), map(2)};
}

absl::StatusOr<Plan> PlanResize(const CallSpec& call, Method method) {
  const TensorSpec& images = call.input(0);
  RETURN_IF_ERROR(CheckRank("images", images, 4));
  ASSIGN_OR_RETURN(const Shape shape,
                   SampledShape("images", images, images.dim(0), call.attrs(), "size"));
  ASSIGN_OR_RETURN(Resampling job, ReadResampling(call.attrs(), method, images.shape, shape));
  job.element_bytes = ElementBytes(images.dtype);
  return Plan{
      .outputs = {{images.dtype, shape}},
      .cost = kCostPerElement * static_cast<double>(shape.num_elements()),
      .run =
          [job](RunContext& context) {
            std::byte* y = context.output().mutable_data();
            return ForEachTile(context, job.result, kCostPerElement, [&](const Tile& tile) {
              Resample(job, tile, tile.image, context.input(0).data(), y);
              return absl::OkStatus();
            });
          },
  };
}

absl::StatusOr<Plan> PlanGradient(const CallSpec& call, Method method) {
  const TensorSpec& images = call.input(0);
  const TensorSpec& dy = call.input(1);
  const Attrs& attrs = call.attrs();
  RETURN_IF_ERROR(CheckRank("images", images, 4));
  RETURN_IF_ERROR(CheckRank("dy", dy, 4));
  Shape shape = {images.dim(0), dy.dim(1), dy.dim(2), images.dim(3)};
  if (attrs.Has("size")) {
    ASSIGN_OR_RETURN(shape, SampledShape("images", images, images.dim(0), attrs, "size"));
  }
  RETURN_IF_ERROR(CheckHasShape("dy", dy, shape));
  ASSIGN_OR_RETURN(const Resampling job, ReadResampling(attrs, method, images.shape, shape));
  return Plan{
      .outputs = {{dy.dtype, images.shape}},
      .cost =
          kGradientCostPerElement * static_cast<double>(dy.num_elements() + images.num_elements()),
      .run =
          [job](RunContext& context) {
            return ResizeGradient(context, job, context.input(1).data<float>(),
                                  context.output().mutable_data<float>());
          },
  };
}

std::vector<Attr> ResizeAttrs(std::optional<AttrValue> default_size) {
  return {
      {"size", AttrType::kInts, std::move(default_size), "The new [height, width].", 0},
      {"alignCorners", AttrType::kBool, false, "Maps the corner pixels onto each other."},
      {"halfPixelCenters", AttrType::kBool, false, "Puts each pixel at the middle of its square."},
  };
}

Kernel DeclareResize(std::string_view name, Method method, Input images, std::string_view doc) {
  return {
      .name = name,
      .doc = doc,
      .inputs = {images},
      .attrs = ResizeAttrs(std::nullopt),
      .arithmetic = method == Method::kBilinear ? Arithmetic::kFractional : Arithmetic::kExact,
      .example = "images=float32[1,2,2,1]:[1,2,3,4] size=[3,4]",
      .plan = [method](const CallSpec& call) { return PlanResize(call, method); },
  };
}

Kernel DeclareGradient(std::string_view name, Method method, std::string_view doc) {
  return {
      .name = name,
      .doc = doc,
      .inputs = {{"images", kReals}, NumberInput("dy", kRealsTo32)},
      .outputs = {{"dx"}},
      .attrs = ResizeAttrs(kNullAttr),
      .arithmetic = Arithmetic::kFractional,
      .example = "images=float32[1,2,2,1]:0 dy=float32[1,3,2,1]:[1,2,3,4,5,6]",
      .plan = [method](const CallSpec& call) { return PlanGradient(call, method); },
  };
}

}  // namespace

std::vector<Kernel> ResizeKernels() {
  return {
      DeclareResize(
          "ResizeBilinear", Method::kBilinear, NumberInput("images", kRealsTo32),
          "Resizes images [batch, height, width, channels] by blending neighbouring pixels."),
      DeclareResize(
          "ResizeNearestNeighbor", Method::kNearest, {"images"},
          "Resizes images [batch, height, width, channels] by copying the nearest pixel."),
      DeclareGradient("ResizeBilinearGrad", Method::kBilinear,
                      "The gradient of ResizeBilinear. Only the shape of images matters."),
      DeclareGradient("ResizeNearestNeighborGrad", Method::kNearest,
                      "The gradient of ResizeNearestNeighbor. Only the shape of images matters."),
  };
}

}  // namespace tensord::image
