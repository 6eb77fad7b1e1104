// Kernels that count or sum by id: Bincount, DenseBincount and UnsortedSegmentSum.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/index/family.h"
#include "kernels/index/rows.h"
#include "kernels/index/segment_sum.h"
#include "kernels/layout/planning.h"

namespace tensord::index {
namespace {

// The place in the output of each value of `x`, which has `rows` rows that each have `size` bins;
// -1 for a value beyond the bins.
absl::StatusOr<Tensor> FindBins(const RunContext& context, const Tensor& x, int64_t rows,
                                int64_t size) {
  ASSIGN_OR_RETURN(Tensor result, context.Temporary(x.spec()));
  const Indices values = x.values<int64_t>();
  auto* bins = result.mutable_data<int64_t>();
  const auto find = [=](int64_t begin, int64_t end) {
    const int64_t columns = std::ssize(values) / rows;
    for (int64_t row = begin / columns, i = begin; i < end; ++row) {
      for (const int64_t row_end = std::min(end, (row + 1) * columns); i < row_end; ++i) {
        bins[i] = values[i] < size ? row * size + values[i] : -1;
      }
    }
  };
  RETURN_IF_ERROR(context.ParallelFor(std::ssize(values), kCostPerIndex, find));
  return result;
}

absl::Status CheckNotNegative(const RunContext& context, Indices x) {
  return context.ParallelFor(std::ssize(x), kCostPerIndex, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (x[i] < 0) return InvalidArgument("x[%d] must be at least 0, got %d", i, x[i]);
    }
    return absl::OkStatus();
  });
}

absl::Status RunBincount(RunContext& context, bool binary) {
  Tensor& y = context.output();
  Tensor bins = context.input(0);
  RETURN_IF_ERROR(CheckNotNegative(context, bins.values<int64_t>()));
  if (binary || y.rank() == 2) {
    ASSIGN_OR_RETURN(bins, FindBins(context, bins, y.shape().Product(0, y.rank() - 1), y.dim(-1)));
  }
  if (binary) {
    ASSIGN_OR_RETURN(const Tensor one, layout::One(y.dtype()));
    RETURN_IF_ERROR(context.Zero(y.mutable_data(), y.bytes()));
    return ScatterRows(context, bins.values<int64_t>(), one.bytes(), one.data(),
                       ScatterSource::kOneRow, y.mutable_data());
  }
  const Tensor* weights = context.optional_input(1);
  if (weights != nullptr && weights->num_elements() == 0) weights = nullptr;
  return SumById(context, weights, bins.values<int64_t>(), y.num_elements(), y);
}

absl::StatusOr<Plan> BincountPlan(const CallSpec& call, Shape shape, bool binary) {
  const TensorSpec& x = call.input(0);
  const TensorSpec* weights = call.optional_input(1);
  if (weights != nullptr && weights->num_elements() > 0 &&
      weights->num_elements() != x.num_elements()) {
    return InvalidArgument("weights must be empty or have one value for each of x %s, got %s",
                           x.shape, *weights);
  }
  const TensorSpec y = {weights != nullptr ? weights->dtype : DType::kInt32, std::move(shape)};
  const int64_t bin_bytes = binary || y.rank() == 2 ? x.bytes() : 0;
  const int64_t sum_bytes = binary ? 0 : SumByIdScratchBytes(x.num_elements(), y.num_elements(), y);
  return Plan{.outputs = {y},
              .cost = RowsCost(x.num_elements(), 0) + 3 * CopyCost(y.bytes()),
              .run = [binary](RunContext& context) { return RunBincount(context, binary); },
              .scratch_bytes = SaturatingAdd(bin_bytes, sum_bytes)};
}

absl::StatusOr<Plan> PlanBincount(const CallSpec& call) {
  return BincountPlan(call, {call.attrs().Int("size")}, /*binary=*/false);
}

absl::StatusOr<Plan> PlanDenseBincount(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  RETURN_IF_ERROR(CheckRank("x", x, 1, 2));
  return BincountPlan(call, layout::WithDim(x.shape, x.rank() - 1, call.attrs().Int("size")),
                      call.attrs().Bool("binaryOutput"));
}

absl::Status RunUnsortedSegmentSum(RunContext& context) {
  const Indices ids = context.input(1).values<int64_t>();
  const int64_t segments = context.output().dim(0);
  const auto check = [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (ids[i] < segments) continue;
      return InvalidArgument("segmentIds[%d] must be below numSegments %d, got %d", i, segments,
                             ids[i]);
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(context.ParallelFor(std::ssize(ids), kCostPerIndex, check));
  return SumById(context, &context.input(0), ids, segments, context.output());
}

absl::StatusOr<Plan> PlanUnsortedSegmentSum(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  const TensorSpec& ids = call.input(1);
  if (ids.rank() > x.rank() ||
      !std::equal(ids.dims().begin(), ids.dims().end(), x.dims().begin())) {
    return InvalidArgument("the shape of segmentIds %s must be the start of that of x %s",
                           ids.shape, x);
  }
  const int64_t segments = call.attrs().Int("numSegments");
  Dims dims = {segments};
  dims.insert(dims.end(), x.dims().begin() + ids.rank(), x.dims().end());
  const TensorSpec y = {x.dtype, dims};
  return Plan{.outputs = {y},
              .cost = RowsCost(ids.num_elements(), BytesFrom(x, ids.rank())) + CopyCost(y.bytes()),
              .run = RunUnsortedSegmentSum,
              .scratch_bytes = SumByIdScratchBytes(ids.num_elements(), segments, y)};
}

}  // namespace

void AddHistogramKernels(std::vector<Kernel>& kernels) {
  const std::vector<Input> inputs = {IndexInput("x"),
                                     NumberInput("weights", kReals, Arity::kOptional)};
  const Attr size = {"size", AttrType::kInt, std::nullopt,
                     "The number of bins. Values from size up are ignored.", 0};
  kernels.push_back({
      .name = "Bincount",
      .doc = "Counts how often each value occurs in x, or sums its weights unless they are empty. "
             "The result has the dtype of weights, or int32 without them.",
      .inputs = inputs,
      .attrs = {size},
      .arithmetic = Arithmetic::kAccumulating,
      .example = "x=int32:[1,1,2] weights=[0.5,1,2] size=3",
      .plan = PlanBincount,
  });
  kernels.push_back({
      .name = "DenseBincount",
      .doc = "Bincount of a vector, or of each row of a matrix.",
      .inputs = inputs,
      .attrs = {size,
                {"binaryOutput", AttrType::kBool, false, "Gives 1 for each value that occurs."}},
      .arithmetic = Arithmetic::kAccumulating,
      .example = "x=int32:[[1,1],[0,2]] weights=[[1,2],[3,4]] size=3",
      .plan = PlanDenseBincount,
  });
  kernels.push_back({
      .name = "UnsortedSegmentSum",
      .doc = "Sums the slices of x that have the same segment id. A negative id drops its slice.",
      .inputs = {NumberInput("x", kNumbers), IndexInput("segmentIds")},
      .attrs = {{"numSegments", AttrType::kInt, std::nullopt, "The number of sums.", 0}},
      .arithmetic = Arithmetic::kAccumulating,
      .example = "x=[[1,2],[3,4],[5,6]] segmentIds=int32:[1,0,1] numSegments=2",
      .plan = PlanUnsortedSegmentSum,
  });
}

}  // namespace tensord::index
