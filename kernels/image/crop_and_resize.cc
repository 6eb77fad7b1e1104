#include <algorithm>
#include <cstdint>

#include "kernels/core/status_macros.h"
#include "kernels/image/kernels.h"
#include "kernels/image/resample.h"
#include "kernels/index/indices.h"

namespace tensord::image {
namespace {

constexpr Nanoseconds kCostPerElement = 1;

struct Crop {
  Images source;
  Images result;
  Sampling sampling;
  float outside;
};

// Spreads `count` samples from `from` to `to`, which are fractions of the source's extent.
AxisMap MapEdges(Sampling sampling, double from, double to, int64_t size, int64_t count) {
  const auto extent = static_cast<double>(size - 1);
  if (count == 1) return {sampling, size, 0, 0.5 * (from + to) * extent};
  return {sampling, size, (to - from) * extent / static_cast<double>(count - 1), from * extent};
}

// The part of `samples` that lies inside the source. The margin keeps an edge that only rounding
// has pushed out.
Interval Inside(const AxisMap& map, Interval samples) {
  const auto extent = static_cast<double>(map.size - 1);
  const double margin = 1e-14 * extent;
  const auto inside = [&](int64_t i) {
    return map.Position(i) >= -margin && map.Position(i) <= extent + margin;
  };
  while (samples.size() > 0 && !inside(samples.begin)) ++samples.begin;
  while (samples.size() > 0 && !inside(samples.end - 1)) --samples.end;
  return samples;
}

void CropTile(RunContext& context, const Crop& crop, const Tile& tile) {
  const float* box = context.input(1).data<float>() + 4 * tile.image;
  const Resampling job = {
      crop.source, crop.result,
      MapEdges(crop.sampling, box[0], box[2], crop.source.height, crop.result.height),
      MapEdges(crop.sampling, box[1], box[3], crop.source.width, crop.result.width)};
  const Tile inside = {tile.image, Inside(job.rows, tile.rows), Inside(job.columns, tile.columns),
                       tile.channels};
  if (inside.rows.size() < tile.rows.size() || inside.columns.size() < tile.columns.size()) {
    for (int64_t row = tile.rows.begin; row < tile.rows.end; ++row) {
      std::fill_n(context.output().mutable_data<float>() + tile.Offset(crop.result, row),
                  tile.row_elements(), crop.outside);
    }
  }
  if (inside.columns.size() == 0) return;
  Resample(job, inside, context.input(2).data<int64_t>()[tile.image], context.input(0).data(),
           context.output().mutable_data());
}

absl::Status RunCrop(RunContext& context, const Crop& crop) {
  RETURN_IF_ERROR(index::CheckIndices(context, "boxInd", context.input(2).values<int64_t>(),
                                      crop.source.batch));
  return ForEachTile(context, crop.result, kCostPerElement, [&](const Tile& tile) {
    CropTile(context, crop, tile);
    return absl::OkStatus();
  });
}

absl::StatusOr<Plan> PlanCrop(const CallSpec& call) {
  const TensorSpec& image = call.input(0);
  const TensorSpec& boxes = call.input(1);
  const Attrs& attrs = call.attrs();
  RETURN_IF_ERROR(CheckRank("image", image, 4));
  RETURN_IF_ERROR(CheckRank("boxes", boxes, 2));
  RETURN_IF_ERROR(CheckHasShape("boxes", boxes, {boxes.dim(0), 4}));
  RETURN_IF_ERROR(CheckHasShape("boxInd", call.input(2), {boxes.dim(0)}));
  ASSIGN_OR_RETURN(const Shape shape,
                   SampledShape("image", image, boxes.dim(0), attrs, "cropSize"));
  const Crop crop = {Images::Of(image.shape), Images::Of(shape),
                     attrs.String("method") == "bilinear" ? Sampling::kLinear : Sampling::kRound,
                     static_cast<float>(attrs.Float("extrapolationValue"))};
  return Plan{
      .outputs = {{image.dtype, shape}},
      .cost = kCostPerElement * static_cast<double>(shape.num_elements()),
      .run = [crop](RunContext& context) { return RunCrop(context, crop); },
  };
}

}  // namespace

Kernel CropAndResizeKernel() {
  return {
      .name = "CropAndResize",
      .doc =
          "Cuts boxes out of images [batch, height, width, channels] and resizes them. A box is "
          "[y1, x1, y2, x2], in fractions of the image that boxInd names.",
      .inputs = {NumberInput("image", kRealsTo32), NumberInput("boxes", kRealsTo32),
                 IndexInput("boxInd")},
      .attrs = {{"cropSize", AttrType::kInts, std::nullopt, "The [height, width] of each crop.", 1},
                {.name = "method",
                 .type = AttrType::kString,
                 .default_value = "bilinear",
                 .doc = "How to sample between pixels.",
                 .choices = {"bilinear", "nearest"}},
                {"extrapolationValue", AttrType::kFloat, 0.0, "What lies outside the image."}},
      .arithmetic = Arithmetic::kFractional,
      .example =
          "image=float32[1,2,2,1]:[1,2,3,4] boxes=[[0,0,1,1]] boxInd=int32:[0] cropSize=[3,3]",
      .plan = PlanCrop,
  };
}

}  // namespace tensord::image
