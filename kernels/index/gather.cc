// GatherV2 and GatherNd.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/index/family.h"
#include "kernels/index/rows.h"

namespace tensord::index {
namespace {

absl::StatusOr<int> ResolveBatchDims(const CallSpec& call, int axis) {
  const TensorSpec& x = call.input(0);
  const TensorSpec& indices = call.input(1);
  const int64_t given = call.attrs().Int("batchDims");
  if (given < -indices.rank() || given > indices.rank()) {
    return InvalidArgument("batchDims must be in [%d, %d] for indices %s, got %d", -indices.rank(),
                           indices.rank(), indices, given);
  }
  const int count = static_cast<int>(given < 0 ? given + indices.rank() : given);
  if (count > axis)
    return InvalidArgument("batchDims must be at most axis %d, got %d", axis, count);
  if (!std::equal(x.dims().begin(), x.dims().begin() + count, indices.dims().begin())) {
    return InvalidArgument("x %s and indices %s must agree on their first batchDims = %d axes", x,
                           indices, count);
  }
  return count;
}

absl::StatusOr<Plan> PlanGather(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  const TensorSpec& indices = call.input(1);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis("axis", call.attrs().Int("axis"), x.rank()));
  ASSIGN_OR_RETURN(const int batch_dims, ResolveBatchDims(call, axis));
  Dims dims(x.dims().begin(), x.dims().begin() + axis);
  dims.insert(dims.end(), indices.dims().begin() + batch_dims, indices.dims().end());
  dims.insert(dims.end(), x.dims().begin() + axis + 1, x.dims().end());

  const GatherShape shape = {.batches = x.shape.Product(0, batch_dims),
                             .tables = x.shape.Product(batch_dims, axis),
                             .rows = x.dim(axis),
                             .row_bytes = BytesFrom(x, axis + 1)};
  const int64_t tables_read = shape.row_bytes > 0 ? std::max<int64_t>(shape.tables, 1) : 1;
  return Plan{.outputs = {{x.dtype, dims}},
              .cost = RowsCost(SaturatingMul(tables_read, indices.num_elements()), shape.row_bytes),
              .run = [shape](RunContext& context) {
                const Tensor& picks = context.input(1);
                return VisitOneOf<int32_t, int64_t>(
                    picks.dtype(), [&]<class T>(std::type_identity<T>) {
                      return GatherRows(context, shape, "indices", picks.values<T>(),
                                        context.input(0).data(), context.output().mutable_data());
                    });
              }};
}

absl::StatusOr<Plan> PlanGatherNd(const CallSpec& call) {
  const TensorSpec& params = call.input(0);
  const TensorSpec& indices = call.input(1);
  RETURN_IF_ERROR(CheckRank("params", params, 1, kMaxRank));
  RETURN_IF_ERROR(CheckRank("indices", indices, 1, kMaxRank));
  if (indices.dim(-1) > params.rank()) {
    return InvalidArgument("the last axis of indices %s must be at most the rank of params %s",
                           indices, params);
  }
  const int depth = static_cast<int>(indices.dim(-1));
  Dims dims(indices.dims().begin(), indices.dims().end() - 1);
  dims.insert(dims.end(), params.dims().begin() + depth, params.dims().end());

  const Dims limits(params.dims().begin(), params.dims().begin() + depth);
  const int64_t count = indices.shape.Product(0, indices.rank() - 1);
  const GatherShape shape = {.rows = params.shape.Product(0, depth),
                             .row_bytes = BytesFrom(params, depth)};
  return Plan{.outputs = {{params.dtype, dims}},
              .cost = RowsCost(count, shape.row_bytes) + CopyCost(indices.bytes()),
              .run =
                  [=](RunContext& context) {
                    ASSIGN_OR_RETURN(
                        const Tensor rows,
                        FlattenCoordinates(context, "indices", context.input(1), count, limits));
                    return GatherRows(context, shape, "indices", rows.values<int64_t>(),
                                      context.input(0).data(), context.output().mutable_data());
                  },
              .scratch_bytes = FlattenScratchBytes(count, depth)};
}

}  // namespace

void AddGatherKernels(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "GatherV2",
      .doc = "Picks slices of x along an axis. The axes of indices take that axis's place.",
      .inputs = {{"x"}, TypedIndexInput("indices")},
      .attrs = {{"axis", AttrType::kInt, 0, "The axis that indices point into."},
                {"batchDims", AttrType::kInt, 0,
                 "How many leading axes x and indices share. Negative counts from indices' rank."}},
      .example = "x=[[1,2,3],[4,5,6]] indices=int32:[2,0] axis=1",
      .plan = PlanGather,
  });
  kernels.push_back({
      .name = "GatherNd",
      .doc =
          "Picks slices of params. The last axis of indices holds the leading coordinates of each.",
      .inputs = {{"params"}, IndexInput("indices")},
      .example = "params=[[1,2],[3,4]] indices=int32:[[1,0],[0,1]]",
      .plan = PlanGatherNd,
  });
}

}  // namespace tensord::index
