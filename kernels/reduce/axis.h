// What the kernels that work along one axis have in common.

#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string_view>

#include "kernels/core/run_context.h"
#include "kernels/core/shape.h"

namespace tensord::reduce {

enum class Operator : uint8_t { kAdd, kMultiply };
enum class Extreme : uint8_t { kLargest, kSmallest };

// A tensor seen as [outer, length, inner], with the axis of interest in the middle.
struct AxisView {
  static AxisView Of(const Shape& shape, int axis) {
    return {shape.Product(0, axis), shape.dim(axis), shape.Product(axis + 1, shape.rank())};
  }

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// For kernels that give positions along an axis as int32.
inline absl::Status CheckIndexable(std::string_view name, const TensorSpec& spec, int axis) {
  if (spec.dim(axis) <= std::numeric_limits<int32_t>::max()) return absl::OkStatus();
  return InvalidArgument("axis %d of %s %s is too long for int32 indices", axis, name, spec);
}

// RunContext::SerialFor without its overhead, for loops that are usually short.
template <class Body>
absl::Status InSteps(const RunContext& context, int64_t count, Nanoseconds cost_per_item,
                     const Body& body) {
  constexpr Nanoseconds kOneStep = 50e3;
  if (static_cast<double>(count) * cost_per_item > kOneStep) {
    return context.SerialFor(count, cost_per_item, body);
  }
  body(0, count);
  return absl::OkStatus();
}

inline constexpr int64_t kStripColumns = 1024;

// Some neighbouring lines along the axis.
struct Strip {
  int64_t outer;
  int64_t first_column;
  int64_t columns;  // At most kStripColumns.
};

// Calls `body(strip)`, which returns a Status, on strips that cover the view, in parallel.
template <class Body>
absl::Status ForEachStrip(const RunContext& context, const AxisView& view,
                          Nanoseconds cost_per_element, const Body& body) {
  const int64_t strips = CeilDiv(view.inner, kStripColumns);
  const auto elements = static_cast<double>(view.length * std::min(view.inner, kStripColumns));
  return context.ParallelFor(
      view.outer * strips, cost_per_element * elements, [&](int64_t begin, int64_t end) {
        Strip strip = {begin / strips, begin % strips * kStripColumns, 0};
        for (int64_t i = begin; i < end; ++i) {
          strip.columns = std::min(kStripColumns, view.inner - strip.first_column);
          if (absl::Status status = body(strip); !status.ok()) return status;
          strip.first_column += strip.columns;
          if (strip.first_column == view.inner) strip = {strip.outer + 1, 0, 0};
        }
        return absl::OkStatus();
      });
}

}  // namespace tensord::reduce
