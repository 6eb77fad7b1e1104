#include "kernels/nn/window_attrs.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "kernels/core/status_macros.h"

namespace tensord::nn {
namespace {

// Bounds every length along one axis, so that no product of two overflows.
constexpr int64_t kMaxLength = std::numeric_limits<int32_t>::max();

Attr PerAxisAttr(std::string_view name, std::optional<AttrValue> default_value,
                 std::string_view doc) {
  return {name, AttrType::kInts, std::move(default_value), doc, 1, kMaxLength};
}

absl::StatusOr<Dims> PerAxis(const Attrs& attrs, std::string_view name, int spatial_rank) {
  Dims values = attrs.Ints(name);
  if (values.size() == 1) return Dims(spatial_rank, values[0]);
  if (std::ssize(values) == spatial_rank) return values;
  return InvalidArgument("%s must be one integer or %d, got %s", name, spatial_rank,
                         FormatInts(values));
}

// 1 + slack / stride, where `slack` is how far the window can move, and is negative if the window
// does not fit. Without a mode the quotient is truncated.
int64_t CountWindows(int64_t slack, int64_t stride, std::string_view rounding) {
  const auto floor = [](int64_t a, int64_t b) { return a >= 0 ? a / b : -CeilDiv(-a, b); };
  if (rounding == "floor") return floor(slack, stride) + 1;
  if (rounding == "ceil") return floor(slack + stride - 1, stride) + 1;
  if (rounding == "round") return floor(slack + stride / 2, stride) + 1;
  return (slack + stride) / stride;
}

// The padding before and after each spatial axis, for any `pad` but "same".
absl::StatusOr<std::vector<std::pair<int64_t, int64_t>>> ExplicitPadding(const Attrs& attrs,
                                                                         const Window& window) {
  const AttrValue& pad = attrs.Value("pad");
  if (pad.get_if<AttrValue::List>() == nullptr) {
    const int64_t* number = pad.get_if<int64_t>();
    const int64_t amount = number != nullptr ? *number : 0;
    return std::vector(window.spatial_rank, std::pair(amount, amount));
  }
  std::vector<std::pair<int64_t, int64_t>> pairs = attrs.IntPairs("pad");
  if (std::ssize(pairs) != window.spatial_rank + 2) {
    return InvalidArgument("pad must have a pair for each of the %d axes, got %s",
                           window.spatial_rank + 2, pad.ToString());
  }
  // As in TensorFlow.js, the pairs of the batch and the channels are not read.
  pairs.erase(pairs.begin() + window.channel_axis());
  pairs.erase(pairs.begin());
  return pairs;
}

// Sets `output` and `pad_before` of each axis.
absl::Status Pad(const WindowOptions& options, const Attrs& attrs, Window& window) {
  const std::span<WindowAxis> axes = std::span(window.axes).last(window.spatial_rank);
  const std::string* mode = attrs.Value("pad").get_if<std::string>();
  std::string_view rounding;
  if (options.rounding && attrs.Has("dimRoundingMode")) {
    rounding = attrs.String("dimRoundingMode");
    if (mode != nullptr) {
      return InvalidArgument("dimRoundingMode needs pad to be numbers, got %s", Quote(*mode));
    }
  }

  if (mode != nullptr && *mode == "same") {
    for (WindowAxis& axis : axes) {
      axis.output = CeilDiv(axis.input, axis.stride);
      axis.pad_before = std::max<int64_t>(axis.pad_after(), 0) / 2;
    }
    return absl::OkStatus();
  }

  ASSIGN_OR_RETURN(const auto padding, ExplicitPadding(attrs, window));
  for (size_t i = 0; i < axes.size(); ++i) {
    WindowAxis& axis = axes[i];
    const int64_t padded = padding[i].first + axis.input + padding[i].second;
    const int64_t slack = padded - axis.extent();
    axis.pad_before = padding[i].first;
    // TensorFlow.js's 3D kernels answer a window that does not fit with an empty result.
    const bool empty = slack < 0 && options.spatial_rank == 3;
    axis.output = empty ? 0 : CountWindows(slack, axis.stride, rounding);
    if (axis.output < 0) {
      return InvalidArgument(
          "the window must fit the padded input, but on spatial axis %d it spans %d of %d", i,
          axis.extent(), padded);
    }
  }
  return absl::OkStatus();
}

// All but the padding, and the size of the output.
absl::StatusOr<Window> MakeAxes(const WindowOptions& options, const Attrs& attrs,
                                std::string_view input_name, const Shape& input,
                                const Shape& filter) {
  const int rank =
      options.spatial_rank > 0 ? options.spatial_rank : std::clamp(input.rank() - 2, 1, 3);
  if (input.rank() != rank + 2) {
    return InvalidArgument("%s must have rank %d, got shape %s", std::string(input_name), rank + 2,
                           input);
  }
  Window window = {.batch = input.dim(0), .spatial_rank = rank};
  window.channels_first = options.data_format && attrs.String("dataFormat").starts_with("NC");
  window.input_channels = input.dim(window.channel_axis());

  Dims sizes = filter.dims();
  Dims dilations(rank, 1);
  ASSIGN_OR_RETURN(const Dims strides, PerAxis(attrs, "strides", rank));
  if (options.filter_size) {
    ASSIGN_OR_RETURN(sizes, PerAxis(attrs, "filterSize", rank));
    RETURN_IF_ERROR(WithContext(CheckShape(sizes), "filterSize"));
  }
  if (options.dilations) {
    ASSIGN_OR_RETURN(dilations, PerAxis(attrs, "dilations", rank));
  }
  for (int i = 0; i < rank; ++i) {
    const int64_t length = input.dim(i + (window.channels_first ? 2 : 1));
    if (length > kMaxLength) {
      return InvalidArgument("the spatial sizes of %s must be at most %d, got shape %s",
                             std::string(input_name), kMaxLength, input);
    }
    if (sizes[i] < 1 || sizes[i] > kMaxLength) {
      return InvalidArgument("the spatial sizes of the filter must be from 1 to %d, got shape %s",
                             kMaxLength, filter);
    }
    window.axes[3 - rank + i] = {
        .input = length, .size = sizes[i], .stride = strides[i], .dilation = dilations[i]};
  }
  return window;
}

// What dimRoundingMode adds to a length before it is divided and rounded down.
int64_t RoundingOffset(const WindowOptions& options, const Attrs& attrs, int64_t stride) {
  if (!options.rounding || !attrs.Has("dimRoundingMode")) return 0;
  const std::string& mode = attrs.String("dimRoundingMode");
  if (mode == "ceil") return stride - 1;
  return mode == "round" ? stride / 2 : 0;
}

}  // namespace

std::vector<Attr> WindowAttrs(const WindowOptions& options) {
  std::vector<Attr> attrs;
  if (options.filter_size) {
    attrs.push_back(
        PerAxisAttr("filterSize", std::nullopt, "The window's size on each spatial axis, or all."));
  }
  attrs.push_back(
      PerAxisAttr("strides", std::nullopt, "How far the window moves on each spatial axis."));
  attrs.push_back({.name = "pad",
                   .type = AttrType::kPadding,
                   .doc = "A mode, one amount for all sides, or [before, after] for every axis.",
                   .min = 0,
                   .max = kMaxLength,
                   .choices = {"same", "valid"}});
  if (options.dilations) {
    attrs.push_back(
        PerAxisAttr("dilations", 1, "How far apart the taps are on each spatial axis."));
  }
  if (options.data_format) {
    const bool flat = options.spatial_rank == 2;
    const char* channels_last = flat ? "NHWC" : "NDHWC";
    attrs.push_back({.name = "dataFormat",
                     .type = AttrType::kString,
                     .default_value = channels_last,
                     .doc = "The order of the images' axes. Channels last is faster.",
                     .choices = {channels_last, flat ? "NCHW" : "NCDHW"}});
  }
  if (options.rounding) {
    attrs.push_back({.name = "dimRoundingMode",
                     .type = AttrType::kString,
                     .default_value = kNullAttr,
                     .doc = "How a fractional output size is rounded, if pad is numbers.",
                     .choices = {"floor", "round", "ceil"}});
  }
  return attrs;
}

absl::StatusOr<Window> MakeWindow(const WindowOptions& options, const Attrs& attrs,
                                  std::string_view input_name, const Shape& input,
                                  const Shape& filter) {
  ASSIGN_OR_RETURN(Window window, MakeAxes(options, attrs, input_name, input, filter));
  RETURN_IF_ERROR(Pad(options, attrs, window));
  RETURN_IF_ERROR(CheckShape(window.OutputShape(1)));
  return window;
}

Inferred InferWindows(const WindowOptions& options, const Attrs& attrs, SymbolicSpec x,
                      const Sizes& filter, const Size& channels_in, const Size& channels_out) {
  Dims sizes(filter.size(), 1);
  for (size_t i = 0; i + 2 < filter.size(); ++i) sizes[i] = filter[i].constant().value_or(1);
  const absl::StatusOr<Window> window = MakeAxes(options, attrs, "x", Dims(x.rank(), 1), sizes);
  if (!window.ok() || Differ(x.dims[window->channel_axis()], channels_in)) return Inferred::Never();
  const auto padding = ExplicitPadding(attrs, *window);
  if (!padding.ok()) return Inferred::Never();
  x.dims[window->channel_axis()] = channels_out;
  for (int i = 0; i < window->spatial_rank; ++i) {
    const WindowAxis& axis = window->axes[3 - window->spatial_rank + i];
    Size& size = x.dims[i + (window->channels_first ? 2 : 1)];
    const Size extent = ((options.filter_size ? axis.size : filter[i]) - 1) * axis.dilation + 1;
    const int64_t rounding = RoundingOffset(options, attrs, axis.stride);
    const Size slack = size + (*padding)[i].first + (*padding)[i].second - extent;
    if (attrs.Value("pad") == AttrValue("same")) {
      size = CeilDiv(size, Size(axis.stride));
    } else if (options.spatial_rank == 3 && rounding > 0) {
      size = Size::Unknown();
    } else {
      size = Max(0, FloorDiv(slack + rounding, axis.stride) + 1);
    }
  }
  return Inferred::One(std::move(x));
}

}  // namespace tensord::nn
