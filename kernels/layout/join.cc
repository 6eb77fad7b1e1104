// Kernels that join tensors along an axis, and those that take them apart again.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/layout/family.h"
#include "kernels/layout/planning.h"
#include "kernels/layout/tile_copy.h"

namespace tensord::layout {
namespace {

// A tensor as a matrix of bytes, each row of which holds one row of every part, side by side.
class Partition {
 public:
  // The parts have `sizes` on `axis`. Requires that `whole` has passed CheckShape.
  Partition(const TensorSpec& whole, int axis, const Dims& sizes)
      : rows_(whole.shape.Product(0, axis)) {
    const int64_t unit = whole.shape.Product(axis + 1, whole.rank()) * ElementBytes(whole.dtype);
    for (int position = 0; position < std::ssize(sizes); ++position) {
      if (sizes[position] == 0) continue;
      parts_.push_back({position, row_bytes_, row_bytes_ + sizes[position] * unit});
      row_bytes_ = parts_.back().end;
    }
  }

  Nanoseconds cost() const {
    return CopyCost(rows_ * row_bytes_) + static_cast<double>(rows_ * std::ssize(parts_));
  }

  absl::Status Join(const RunContext& context, std::span<const Tensor> parts, Tensor& whole) const {
    return ForEachPatch(context, [&](const Patch& patch) {
      Copy({patch.bytes, {}, {patch.rows, patch.part_stride, row_bytes_}},
           parts[patch.position].data() + patch.in_part, whole.mutable_data() + patch.in_whole);
    });
  }

  absl::Status Split(RunContext& context) const {
    const std::byte* whole = context.input(0).data();
    return ForEachPatch(context, [&](const Patch& patch) {
      Copy({patch.bytes, {}, {patch.rows, row_bytes_, patch.part_stride}}, whole + patch.in_whole,
           context.output(patch.position).mutable_data() + patch.in_part);
    });
  }

 private:
  struct Part {
    int position;
    int64_t begin;  // In a row of the whole.
    int64_t end;
  };

  // What a tile of the whole and one part have in common.
  struct Patch {
    int position;
    int64_t rows;
    int64_t bytes;
    int64_t in_whole;
    int64_t in_part;
    int64_t part_stride;
  };

  // Works tile by tile, so that memory is passed over once however narrow or many the parts are.
  template <class Visitor>
  absl::Status ForEachPatch(const RunContext& context, Visitor visit) const {
    constexpr int64_t kRowsOfNarrowParts = 16;
    const int64_t width = std::min(row_bytes_, kTileBytes);
    const bool narrow = row_bytes_ / std::ssize(parts_) < 64;
    const int64_t height = std::max(kTileBytes / width, narrow ? kRowsOfNarrowParts : 1);
    const int64_t across = CeilDiv(row_bytes_, width);
    const int64_t tiles = CeilDiv(rows_, height) * across;
    const Nanoseconds tile_cost = cost() / static_cast<double>(tiles);
    return context.ParallelFor(tiles, tile_cost, [&](int64_t begin, int64_t end) {
      for (int64_t tile = begin; tile < end; ++tile) {
        const int64_t top = tile / across * height;
        const int64_t left = tile % across * width;
        const int64_t right = left + width;
        auto part = std::ranges::upper_bound(parts_, left, {}, &Part::end);
        for (; part != parts_.end() && part->begin < right; ++part) {
          const int64_t first = std::max(left, part->begin);
          const int64_t stride = part->end - part->begin;
          visit(Patch{.position = part->position,
                      .rows = std::min(height, rows_ - top),
                      .bytes = std::min(right, part->end) - first,
                      .in_whole = top * row_bytes_ + first,
                      .in_part = top * stride + first - part->begin,
                      .part_stride = stride});
        }
      }
    });
  }

  int64_t rows_;
  int64_t row_bytes_ = 0;
  std::vector<Part> parts_;  // Without the empty ones.
};

absl::StatusOr<Plan> JoinPlan(std::span<const TensorSpec> parts, const TensorSpec& whole, int axis,
                              const Dims& sizes) {
  RETURN_IF_ERROR(CheckShape(whole.shape));
  if (parts.size() == 1) return Plan::View(whole);
  int64_t converted_bytes = 0;
  for (const TensorSpec& part : parts) {
    if (part.dtype != whole.dtype) converted_bytes += TensorSpec{whole.dtype, part.shape}.bytes();
  }
  Partition partition(whole, axis, sizes);
  return Plan{.outputs = {whole},
              .cost = partition.cost() + CopyCost(converted_bytes),
              .run =
                  [partition = std::move(partition), converted_bytes](RunContext& context) {
                    Tensor& y = context.output();
                    if (converted_bytes == 0) return partition.Join(context, context.list(0), y);
                    std::vector<Tensor> converted;
                    for (const Tensor& part : context.list(0)) {
                      ASSIGN_OR_RETURN(converted.emplace_back(),
                                       Convert(context.environment(), part, y.dtype()));
                    }
                    return partition.Join(context, converted, y);
                  },
              .scratch_bytes = converted_bytes};
}

absl::StatusOr<Plan> PlanConcat(const CallSpec& call) {
  const std::span<const TensorSpec> parts = call.list(0);
  const TensorSpec& first = parts.front();
  ASSIGN_OR_RETURN(const int axis, ResolveAxis("axis", call.attrs().Int("axis"), first.rank()));
  DType dtype = first.dtype;
  Dims sizes;
  int64_t total = 0;
  for (const TensorSpec& part : parts) {
    if (part.rank() != first.rank() || WithDim(part.shape, axis, first.dim(axis)) != first.shape) {
      return InvalidArgument("input %d %s must match input 0 %s on every axis but %d", sizes.size(),
                             part, first, axis);
    }
    ASSIGN_OR_RETURN(dtype, Promote(dtype, part.dtype));
    sizes.push_back(part.dim(axis));
    total = SaturatingAdd(total, part.dim(axis));
  }
  return JoinPlan(parts, {dtype, WithDim(first.shape, axis, total)}, axis, sizes);
}

absl::StatusOr<Plan> PlanPack(const CallSpec& call) {
  const std::span<const TensorSpec> parts = call.list(0);
  const TensorSpec& first = parts.front();
  ASSIGN_OR_RETURN(const int axis, ResolveAxis("axis", call.attrs().Int("axis"), first.rank() + 1));
  for (size_t i = 1; i < parts.size(); ++i) {
    if (parts[i] != first) {
      return InvalidArgument("input %d must have the dtype and shape of input 0 %s, got %s", i,
                             first, parts[i]);
    }
  }
  return JoinPlan(parts, {first.dtype, WithNewAxis(first.shape, axis, std::ssize(parts))}, axis,
                  Dims(parts.size(), 1));
}

Plan SplitPlan(const TensorSpec& whole, int axis, const Dims& sizes,
               absl::InlinedVector<TensorSpec, 1> parts) {
  if (parts.size() == 1) return Plan::View(parts.front());
  Partition partition(whole, axis, sizes);
  return {.outputs = std::move(parts),
          .cost = partition.cost(),
          .run = [partition = std::move(partition)](RunContext& context) {
            return partition.Split(context);
          }};
}

absl::StatusOr<Plan> PlanUnpack(const CallSpec& call) {
  const TensorSpec& value = call.input(0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis("axis", call.attrs().Int("axis"), value.rank()));
  const int64_t count = value.dim(axis);
  if (count > kMaxTensorsPerCall) {
    return InvalidArgument("axis %d of value %s gives more than %d outputs", axis, value,
                           kMaxTensorsPerCall);
  }
  const TensorSpec part = {value.dtype, WithoutAxis(value.shape, axis)};
  return SplitPlan(value, axis, Dims(count, 1), absl::InlinedVector<TensorSpec, 1>(count, part));
}

absl::StatusOr<Dims> SplitSizes(const Attrs& attrs, int64_t length) {
  const auto* equal_parts = attrs.Value("numOrSizeSplits").get_if<int64_t>();
  Dims sizes = attrs.Ints("numOrSizeSplits");
  const int64_t count = equal_parts != nullptr ? *equal_parts : std::ssize(sizes);
  if (count < 1 || count > kMaxTensorsPerCall) {
    return InvalidArgument("numOrSizeSplits must give 1 to %d parts, got %d", kMaxTensorsPerCall,
                           count);
  }
  if (equal_parts != nullptr) {
    if (length % count == 0) return Dims(count, length / count);
    return InvalidArgument("numOrSizeSplits must divide the axis's size %d, got %d", length, count);
  }

  const int64_t unknown = std::ranges::count(sizes, -1);
  if (unknown > 1) {
    return InvalidArgument("numOrSizeSplits %s must not have -1 more than once", FormatInts(sizes));
  }
  int64_t total = 0;
  for (int64_t size : sizes) total = SaturatingAdd(total, std::max<int64_t>(size, 0));
  if (unknown == 0 ? total != length : total > length) {
    return InvalidArgument("numOrSizeSplits %s must add up to the axis's size %d",
                           FormatInts(sizes), length);
  }
  std::ranges::replace(sizes, -1, length - total);
  return sizes;
}

absl::StatusOr<Plan> PlanSplit(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis("axis", call.attrs().Int("axis"), x.rank()));
  ASSIGN_OR_RETURN(const Dims sizes, SplitSizes(call.attrs(), x.dim(axis)));
  absl::InlinedVector<TensorSpec, 1> parts;
  for (int64_t size : sizes) parts.push_back({x.dtype, WithDim(x.shape, axis, size)});
  return SplitPlan(x, axis, sizes, std::move(parts));
}

}  // namespace

void AddJoinKernels(std::vector<Kernel>& kernels) {
  const Input any_number = {.name = "", .arity = Arity::kList};
  kernels.push_back({
      .name = "Concat",
      .doc = "Joins its inputs along an axis that they have. Mixed dtypes are promoted.",
      .inputs = {any_number},
      .attrs = {{"axis", AttrType::kInt, 0, "The one axis on which their sizes may differ."}},
      .example = "0=[[1,2],[3,4]] 1=[[5],[6]] axis=1",
      .plan = PlanConcat,
  });
  kernels.push_back({
      .name = "Pack",
      .doc = "Stacks inputs of one dtype and shape along a new axis.",
      .inputs = {any_number},
      .attrs = {{"axis", AttrType::kInt, 0, "The position of the new axis in the result."}},
      .example = "0=[1,2] 1=[3,4] axis=1",
      .plan = PlanPack,
  });
  kernels.push_back({
      .name = "Unpack",
      .doc = "Undoes Pack: gives one output for each index of an axis.",
      .inputs = {{"value"}},
      .outputs = {},
      .attrs = {{"axis", AttrType::kInt, 0, "The axis that the outputs lose."}},
      .example = "value=[[1,2],[3,4]] axis=1",
      .plan = PlanUnpack,
  });
  kernels.push_back({
      .name = "SplitV",
      .doc = "Undoes Concat: cuts x into parts along an axis.",
      .inputs = {{"x"}},
      .outputs = {},
      .attrs = {{"numOrSizeSplits", AttrType::kInts, std::nullopt,
                 "A number of equal parts, or a list of sizes. One size may be -1 for the rest.",
                 -1},
                {"axis", AttrType::kInt, 0, "The axis to cut."}},
      .example = "x=[[1,2,3],[4,5,6]] numOrSizeSplits=[1,-1] axis=1",
      .plan = PlanSplit,
  });
}

}  // namespace tensord::layout
