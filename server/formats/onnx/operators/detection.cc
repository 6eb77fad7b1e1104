// Operators on the boxes of object detectors, as loops over the boxes or their classes.

#include <array>
#include <cstdint>
#include <vector>

#include "server/engine/control_flow.h"
#include "server/formats/onnx/expressions.h"
#include "server/formats/onnx/operators/families.h"
#include "server/formats/onnx/operators/interpolation.h"

namespace tensord::onnx {
namespace {

// Rows of [batch, class, box] for each class of each image in turn.
Value NonMaxSuppression(Op& op) {
  Builder& builder = op.builder();
  Value boxes = op.Ranked(0, 3, 3);
  const Value scores = op.Ranked(1, 3, 3);
  if (op.Flag("center_point_box")) {
    const Value half = Slice(boxes, 2, 2, 2) * 0.5;
    boxes = Concat({Slice(boxes, 2, 0, 2) - half, Slice(boxes, 2, 0, 2) + half}, 2);
  }
  const auto given = [&](size_t input, double fallback, DType dtype) {
    return op.Optional(input) ? AsScalar(op[input]) : builder.Scalar(fallback, dtype);
  };
  const Tracer body = [](Builder& inner, const Values& in) {
    const auto [turn, found, boxes, scores] = std::array{in[0], in[2], in[3], in[4]};
    const Value classes = Integer(inner, scores.dim(1));
    const Value image = Call("FloorDiv", {turn, classes});
    const Value label = Call("Mod", {turn, classes});
    const Value kept =
        Cast(Call("NonMaxSuppressionV3",
                  {Gather(boxes, image, 0), Gather(Gather(scores, image, 0), label, 0)},
                  {{"maxOutputSize", in[5]}, {"iouThreshold", in[6]}, {"scoreThreshold", in[7]}}),
             DType::kInt64);
    return Values{
        in[1],
        Concat(
            {found, Stack({Broadcast(image, kept.dims()), Broadcast(label, kept.dims()), kept}, 1)},
            0)};
  };
  const Loop loop = {
      .body = body,
      .count = Integer(builder, scores.dim(0) * scores.dim(1)),
      .condition = {},
      .carried = {Filled(Integer(builder, 0), {0, 3}, 0)},
      .fixed = {boxes, scores,
                Clamp(given(2, 0, DType::kInt64), 0.0, Integer(builder, boxes.dim(1))),
                given(3, 0, DType::kFloat32), given(4, -kInfinity, DType::kFloat32)}};
  return Reshape(loop.AddTo(builder)[0], {-1, 3});
}

struct RoiPooling {
  Dims bins;
  int64_t samples;  // In each bin on each axis, or 0 for one in each pixel.
  double scale;
  bool half_pixel;
  bool average;

  // The taps on one axis, as [bins, samples].
  std::vector<Tap> TapsOn(int axis, Value box, const Size& length) const {
    Builder& builder = box.builder();
    const Value begin = At(box, 0, 1 - axis) * scale;
    const Value extent = At(box, 0, 3 - axis) * scale - begin;
    const Value bin =
        (half_pixel ? extent : Maximum(extent, 1.0)) / static_cast<double>(bins[axis]);
    const Value count =
        samples > 0 ? Number(bin, static_cast<double>(samples)) : Maximum(Call("Ceil", {bin}), 1.0);
    const Value within = (Iota(Cast(count, DType::kInt64), box.dtype()) + 0.5) * bin / count;
    const Value places = begin - (half_pixel ? 0.5 : 0) +
                         Unsqueeze(Cast(Iota(builder, bins[axis]), box.dtype()), 1) * bin + within;
    const Value last = SizeLike(box, length - 1);
    std::vector<Tap> taps = TapsAround(Clamp(places, 0.0, last), {});
    for (Tap& tap : taps) {
      tap = {Cast(Minimum(tap.position, last), DType::kInt64),
             Select((places >= -1.0) & (places <= last + 1), tap.weight, 0.0)};
    }
    return taps;
  }

  Values operator()(Builder&, const Values& in) const {
    const auto [turn, x, boxes, images] = std::array{in[0], in[2], in[3], in[4]};
    const Value box = Gather(boxes, turn, 0);
    const Value first_row = Gather(images, turn, 0) * Integer(x.builder(), x.dim(1));
    const Value pixels = Flatten(x, 3);
    const auto as_rows = [](Value y) { return Unsqueeze(Unsqueeze(y, -1), -1); };
    const std::vector<Tap> columns = TapsOn(1, box, x.dim(2));
    Value y;
    for (const Tap& row : TapsOn(0, box, x.dim(1))) {
      for (const Tap& column : columns) {
        const Value positions =
            as_rows(row.position + first_row) * Integer(x.builder(), x.dim(2)) + column.position;
        const Value term =
            Gather(pixels, positions, 0) * Unsqueeze(as_rows(row.weight) * column.weight, -1);
        y = average || !y ? Plus(term, y) : Maximum(y, term);
      }
    }
    return {in[1], MoveAxis(Reduce(average ? "Mean" : "Max", y, {1, 3}, false), -1, 0)};
  }
};

Value RoiAlign(Op& op) {
  const Value x = op.Ranked(0, 4, 4);
  const Value boxes = op.Ranked(1, 2, 2);
  const RoiPooling pooling = {
      {op.Count("output_height", 1), op.Count("output_width", 1)},
      op.Int("sampling_ratio", 0),
      op.Float("spatial_scale", 1),
      op.version() >= 16 && op.Choice("coordinate_transformation_mode",
                                      {"half_pixel", "output_half_pixel"}) == "half_pixel",
      op.Choice("mode", {"avg", "max"}) == "avg"};
  const Loop loop = {.body = pooling,
                     .count = Integer(op.builder(), boxes.dim(0)),
                     .condition = {},
                     .carried = {},
                     .fixed = {MoveAxis(x, 1, -1), boxes, Cast(op[2], DType::kInt64)},
                     .stacked = 1};
  return Reshape(loop.AddTo(op.builder())[0],
                 {boxes.dim(0), x.dim(1), pooling.bins[0], pooling.bins[1]});
}

}  // namespace

std::vector<Operator> DetectionOperators() {
  return {
      {"NonMaxSuppression", NonMaxSuppression},
      {"RoiAlign", RoiAlign},
  };
}

}  // namespace tensord::onnx
