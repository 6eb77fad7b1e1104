// SparseSegmentSum and SparseSegmentMean.

#include <cstdint>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/index/rows.h"
#include "kernels/index/segment_sum.h"
#include "kernels/layout/planning.h"
#include "kernels/sparse/family.h"

namespace tensord::sparse {
namespace {

using index::Combine;

absl::Status Run(RunContext& context, Combine combine) {
  const Tensor& data = context.input(0);
  const index::Indices indices = context.input(1).values<int64_t>();
  const index::Indices ids = context.input(2).values<int64_t>();
  RETURN_IF_ERROR(index::CheckIndices(context, "indices", indices, data.dim(0)));
  RETURN_IF_ERROR(index::CheckSorted(context, "segmentIds", ids));
  const int64_t segments = ids.empty() ? 0 : SaturatingAdd(ids.back(), 1);
  RETURN_IF_ERROR(context.AllocateOutput(0, layout::WithDim(data.shape(), 0, segments)));
  if (context.output().num_elements() == 0) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tensor splits, index::SegmentSplits(context, ids, segments));
  return index::CombineSegments(context, data, splits.values<int64_t>(), indices, combine,
                                context.output());
}

template <Combine kCombine>
absl::StatusOr<Plan> PlanSegments(const CallSpec& call) {
  const TensorSpec& data = call.input(0);
  const TensorSpec& indices = call.input(1);
  RETURN_IF_ERROR(CheckRank("data", data, 1, kMaxRank));
  RETURN_IF_ERROR(CheckRank("indices", indices, 1));
  RETURN_IF_ERROR(CheckHasShape("segmentIds", call.input(2), indices.shape));
  return Plan{.outputs = {{data.dtype}},
              .cost = 2 * index::RowsCost(indices.dim(0), index::BytesFrom(data, 1)),
              .run = [](RunContext& context) { return Run(context, kCombine); }};
}

}  // namespace

void AddSparseSegmentKernels(std::vector<Kernel>& kernels) {
  const std::vector<Input> inputs = {NumberInput("data", kNumbers), IndexInput("indices"),
                                     IndexInput("segmentIds")};
  constexpr std::string_view kExample =
      "data=[[1,2],[3,4],[5,6]] indices=int32:[0,2,1] segmentIds=int32:[0,0,1]";
  kernels.push_back({
      .name = "SparseSegmentSum",
      .doc =
          "Picks the slices of data at indices, and sums those with the same segment id. The ids "
          "must ascend; one that is missing gives zeros.",
      .inputs = inputs,
      .arithmetic = Arithmetic::kAccumulating,
      .data_dependent_shape = true,
      .example = kExample,
      .plan = PlanSegments<Combine::kSum>,
  });
  kernels.push_back({
      .name = "SparseSegmentMean",
      .doc = "As SparseSegmentSum, but gives means. Those of integers are truncated.",
      .inputs = inputs,
      .data_dependent_shape = true,
      .example = kExample,
      .plan = PlanSegments<Combine::kMean>,
  });
}

}  // namespace tensord::sparse
