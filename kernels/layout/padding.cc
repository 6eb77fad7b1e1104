#include "kernels/layout/padding.h"

#include <cstdint>

#include "kernels/core/status_macros.h"

namespace tensord::layout {
namespace {

// Where the inner box lies in the padded one.
Placement Inside(const Shape& inner, const Margins& margins) {
  Placement placement = {PaddedShape(inner, margins).Strides()};
  for (int axis = 0; axis < inner.rank(); ++axis) {
    placement.offset += margins[axis].first * placement.strides[axis];
  }
  return placement;
}

}  // namespace

Shape PaddedShape(const Shape& inner, const Margins& margins) {
  Dims dims = inner.dims();
  for (int axis = 0; axis < inner.rank(); ++axis) {
    dims[axis] =
        SaturatingAdd(dims[axis], SaturatingAdd(margins[axis].first, margins[axis].second));
  }
  return dims;
}

Padding::Padding(const TensorSpec& x, const Margins& margins, BorderSource source)
    : source_(source),
      inside_(ElementBytes(x.dtype), x.dims(), {x.shape.Strides()}, Inside(x.shape, margins)) {
  // The finished box grows by one axis at a time, so that corners mirror finished borders.
  Dims sizes = x.dims();
  Placement finished = Inside(x.shape, margins);
  const int64_t skipped = source == BorderSource::kReflect ? 1 : 0;
  for (int axis = x.rank() - 1; axis >= 0; --axis) {
    const auto [before, after] = margins[axis];
    const int64_t length = x.dim(axis);
    const int64_t stride = finished.strides[axis];
    const auto add_border = [&](int64_t start, int64_t width, int64_t mirrored_start) {
      if (width == 0) return;
      Placement from = {Dims(x.rank(), 0)};
      if (source != BorderSource::kConstant) {
        from = {finished.strides, finished.offset + mirrored_start * stride};
        from.strides[axis] = -stride;
      }
      sizes[axis] = width;
      borders_.emplace_back(ElementBytes(x.dtype), sizes, from,
                            Placement{finished.strides, finished.offset + start * stride});
    };
    add_border(-before, before, before - 1 + skipped);
    add_border(length, after, length - 1 - skipped);
    sizes[axis] = before + length + after;
    finished.offset -= before * stride;
  }
}

Nanoseconds Padding::cost() const {
  Nanoseconds cost = inside_.cost();
  for (const StridedCopy& border : borders_) cost += border.cost();
  return cost;
}

absl::Status Padding::Run(const RunContext& context, const Tensor& x, const void* constant,
                          Tensor& y) const {
  RETURN_IF_ERROR(inside_.Run(context, x.data(), y.mutable_data()));
  const void* source = source_ == BorderSource::kConstant ? constant : y.data();
  for (const StridedCopy& border : borders_) {
    RETURN_IF_ERROR(border.Run(context, source, y.mutable_data()));
  }
  return absl::OkStatus();
}

StridedCopy Cropping(const TensorSpec& inner, const Margins& margins) {
  return {ElementBytes(inner.dtype),
          inner.dims(),
          Inside(inner.shape, margins),
          {inner.shape.Strides()}};
}

}  // namespace tensord::layout
