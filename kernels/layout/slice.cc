// Slice and StridedSlice.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/layout/family.h"
#include "kernels/layout/planning.h"
#include "kernels/layout/progression.h"

namespace tensord::layout {
namespace {

// The elements first, first + step, ... of one axis.
struct AxisRange {
  int64_t first = 0;
  int64_t count = 0;
  int64_t step = 1;
};

using AxisRanges = absl::InlinedVector<AxisRange, 6>;

// `shape` is the result's: the ranges' counts, give or take axes of size 1.
Plan SlicePlan(const TensorSpec& x, const AxisRanges& ranges, Shape shape) {
  Dims sizes;
  Placement source = {x.shape.Strides()};
  for (int axis = 0; axis < x.rank(); ++axis) {
    sizes.push_back(ranges[axis].count);
    source.offset += ranges[axis].first * source.strides[axis];
    source.strides[axis] *= ranges[axis].step;
  }
  return CopyPlan(x, {x.dtype, std::move(shape)},
                  {ElementBytes(x.dtype), sizes, source, {Shape(sizes).Strides()}});
}

absl::StatusOr<Plan> PlanSlice(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  Dims begin = call.attrs().Ints("begin");
  Dims size = call.attrs().Has("size") ? call.attrs().Ints("size") : Dims();
  if (std::max(std::ssize(begin), std::ssize(size)) > x.rank()) {
    return InvalidArgument("begin %s and size %s may have at most one entry per axis of x %s",
                           FormatInts(begin), FormatInts(size), x);
  }
  begin.resize(x.rank(), 0);
  size.resize(x.rank(), -1);

  AxisRanges ranges;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int64_t rest = x.dim(axis) - begin[axis];
    if (rest < 0 || size[axis] > rest) {
      return InvalidArgument("begin[%d] = %d with size[%d] = %d passes the end of x %s", axis,
                             begin[axis], axis, size[axis], x);
    }
    if (size[axis] == -1) size[axis] = rest;
    ranges.push_back({begin[axis], size[axis]});
  }
  return SlicePlan(x, ranges, size);
}

// The attributes of StridedSlice: one entry for each item of a subscript such as x[1, ..., ::2].
class Subscript {
 public:
  static absl::StatusOr<Subscript> Read(const Attrs& attrs) {
    Subscript subscript(attrs);
    const auto count = subscript.begin_.size();
    if (subscript.end_.size() != count || subscript.strides_.size() != count) {
      return InvalidArgument("begin, end and strides must have one length, got %d, %d and %d",
                             count, subscript.end_.size(), subscript.strides_.size());
    }
    if (count > kMaxEntries) {
      return InvalidArgument("begin may have at most %d entries, got %d", kMaxEntries, count);
    }
    if (std::popcount(subscript.ellipsis_mask_) > 1) {
      return InvalidArgument("ellipsisMask may have only one bit set, got %d",
                             attrs.Int("ellipsisMask"));
    }
    return subscript;
  }

  int size() const { return static_cast<int>(begin_.size()); }
  bool IsEllipsis(int entry) const { return Has(ellipsis_mask_, entry); }
  bool IsNewAxis(int entry) const { return !IsEllipsis(entry) && Has(new_axis_mask_, entry); }
  bool Shrinks(int entry) const { return Has(shrink_mask_, entry); }

  // How many entries stand for one axis of the input.
  int CountAxes() const {
    int count = 0;
    for (int entry = 0; entry < size(); ++entry) {
      if (!IsEllipsis(entry) && !IsNewAxis(entry)) ++count;
    }
    return count;
  }

  // What `entry` selects from an axis of that `length`.
  absl::StatusOr<AxisRange> Select(int entry, int64_t length) const {
    if (strides_[entry] == 0) return InvalidArgument("strides[%d] must not be 0", entry);
    const auto from_start = [&](int64_t index) { return index < 0 ? index + length : index; };
    if (Shrinks(entry)) {
      if (strides_[entry] < 0) {
        return InvalidArgument("strides[%d] must be positive where shrinkAxisMask is set, got %d",
                               entry, strides_[entry]);
      }
      const int64_t index = from_start(begin_[entry]);
      if (index < 0 || index >= length) {
        return InvalidArgument("begin[%d] must be in [%d, %d) where shrinkAxisMask is set, got %d",
                               entry, -length, length, begin_[entry]);
      }
      return AxisRange{index, 1};
    }

    // All steps that leave the axis at once select the same.
    const int64_t step = std::clamp(strides_[entry], -length - 1, length + 1);
    const int64_t lowest = step > 0 ? 0 : -1;
    const int64_t highest = lowest + length;
    int64_t first = std::clamp(from_start(begin_[entry]), lowest, highest);
    int64_t limit = std::clamp(from_start(end_[entry]), lowest, highest);
    if (Has(begin_mask_, entry)) first = step > 0 ? lowest : highest;
    if (Has(end_mask_, entry)) limit = step > 0 ? highest : lowest;
    return AxisRange{first, CountTerms(first, limit, step), step};
  }

 private:
  static constexpr int kMaxEntries = 2 * kMaxRank + 1;

  explicit Subscript(const Attrs& attrs)
      : begin_(attrs.Ints("begin")),
        end_(attrs.Ints("end")),
        strides_(attrs.Has("strides") ? attrs.Ints("strides") : Dims(begin_.size(), 1)),
        begin_mask_(attrs.Int("beginMask")),
        end_mask_(attrs.Int("endMask")),
        ellipsis_mask_(attrs.Int("ellipsisMask")),
        new_axis_mask_(attrs.Int("newAxisMask")),
        shrink_mask_(attrs.Int("shrinkAxisMask")) {}

  static bool Has(uint64_t mask, int entry) { return (mask >> entry & 1) != 0; }

  Dims begin_;
  Dims end_;
  Dims strides_;
  uint64_t begin_mask_;
  uint64_t end_mask_;
  uint64_t ellipsis_mask_;
  uint64_t new_axis_mask_;
  uint64_t shrink_mask_;
};

absl::StatusOr<Plan> PlanStridedSlice(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  ASSIGN_OR_RETURN(const Subscript subscript, Subscript::Read(call.attrs()));
  const int named_axes = subscript.CountAxes();
  if (named_axes > x.rank()) {
    return InvalidArgument("begin selects from %d axes, more than x %s has", named_axes, x);
  }

  AxisRanges ranges;
  Dims dims;
  const auto next_length = [&] { return x.dims()[ranges.size()]; };
  const auto keep_whole_axes = [&](int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      dims.push_back(next_length());
      ranges.push_back({0, dims.back()});
    }
  };
  for (int entry = 0; entry < subscript.size(); ++entry) {
    if (subscript.IsEllipsis(entry)) {
      keep_whole_axes(x.rank() - named_axes);
    } else if (subscript.IsNewAxis(entry)) {
      dims.push_back(1);
    } else {
      ASSIGN_OR_RETURN(const AxisRange range, subscript.Select(entry, next_length()));
      ranges.push_back(range);
      if (!subscript.Shrinks(entry)) dims.push_back(range.count);
    }
  }
  keep_whole_axes(x.rank() - std::ssize(ranges));
  return SlicePlan(x, ranges, dims);
}

}  // namespace

void AddSliceKernels(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "Slice",
      .doc = "A box of x. Axes that begin and size do not reach are kept whole.",
      .inputs = {{"x"}},
      .attrs = {{"begin", AttrType::kInts, std::nullopt, "The first index on each axis.", 0},
                {"size", AttrType::kInts, kNullAttr, "The size on each axis; -1 for the rest.",
                 -1}},
      .example = "x=[[1,2,3],[4,5,6]] begin=[0,1] size=[2,-1]",
      .plan = PlanSlice,
  });
  kernels.push_back({
      .name = "StridedSlice",
      .doc = "x[begin:end:strides] on each axis, as in NumPy. Bit i of a mask applies to entry i.",
      .inputs = {{"x"}},
      .attrs = {{"begin", AttrType::kInts, std::nullopt, "Negative indices count from the end."},
                {"end", AttrType::kInts, std::nullopt, "Where each range stops, exclusive."},
                {"strides", AttrType::kInts, kNullAttr, "1 unless given; negative goes backward."},
                {"beginMask", AttrType::kInt, 0, "Entries that ignore begin."},
                {"endMask", AttrType::kInt, 0, "Entries that ignore end."},
                {"ellipsisMask", AttrType::kInt, 0, "The entry that stands for all other axes."},
                {"newAxisMask", AttrType::kInt, 0, "Entries that add an axis of size 1."},
                {"shrinkAxisMask", AttrType::kInt, 0,
                 "Entries that take begin and drop the axis."}},
      .example = "x=[[1,2,3],[4,5,6]] begin=[0,2] end=[2,0] strides=[1,-1]",
      .plan = PlanStridedSlice,
  });
}

}  // namespace tensord::layout
