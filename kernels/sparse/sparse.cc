// Kernels on sparse tensors: a matrix with the coordinates of each value in a row, and the values.

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/index/rows.h"
#include "kernels/index/segment_sum.h"
#include "kernels/layout/planning.h"
#include "kernels/sparse/family.h"

namespace tensord::sparse {
namespace {

using index::IndexWriter;
using index::Indices;
using index::kCostPerIndex;

absl::Status CheckSizesVector(std::string_view name, const TensorSpec& sizes) {
  RETURN_IF_ERROR(CheckRank(name, sizes, 1));
  if (sizes.dim(0) <= kMaxRank) return absl::OkStatus();
  return InvalidArgument("%s may have at most %d sizes, got %d", name, kMaxRank, sizes.dim(0));
}

Dims DimsOf(const Tensor& sizes) {
  return {sizes.values<int64_t>().begin(), sizes.values<int64_t>().end()};
}

// Writes which rows are empty, and turns the splits of the entries by row into those of the output,
// where an empty row has one entry.
absl::Status MakeRoomInEmptyRows(const RunContext& context, std::span<int64_t> splits,
                                 bool* empty) {
  int64_t added = 0;
  const auto widen = [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      empty[row] = splits[row + 1] + added == splits[row];
      added += empty[row] ? 1 : 0;
      splits[row + 1] += added;
    }
  };
  return context.SerialFor(std::ssize(splits) - 1, 2 * kCostPerIndex, widen);
}

// The row of each entry, after checking all its coordinates.
absl::StatusOr<Tensor> RowsOfEntries(const RunContext& context, const Tensor& indices,
                                     const Dims& dense_shape) {
  if (std::ranges::min(dense_shape) < 0) {
    return InvalidArgument("denseShape must not have a negative size, got %s",
                           FormatInts(dense_shape));
  }
  ASSIGN_OR_RETURN(const Tensor coordinates, index::AsInt64(context, indices));
  RETURN_IF_ERROR(
      index::CheckCoordinates(context, "indices", coordinates.values<int64_t>(), dense_shape));
  ASSIGN_OR_RETURN(Tensor rows, context.Temporary({DType::kInt64, {indices.dim(0)}}));
  const layout::StridedCopy first_column(sizeof(int64_t), {indices.dim(0)}, {{indices.dim(1)}},
                                         {{1}});
  RETURN_IF_ERROR(first_column.Run(context, coordinates.data(), rows.mutable_data()));
  return rows;
}

absl::Status RunFillEmptyRows(RunContext& context) {
  enum Outputs { kIndices, kValues, kEmpty, kPlaces };
  const Tensor& indices = context.input(0);
  const Tensor& values = context.input(1);
  const Dims dense_shape = DimsOf(context.input(2));
  const int64_t rank = indices.dim(1);
  ASSIGN_OR_RETURN(const Tensor rows, RowsOfEntries(context, indices, dense_shape));

  RETURN_IF_ERROR(context.AllocateOutput(kEmpty, {dense_shape[0]}));
  bool* empty = context.output(kEmpty).mutable_data<bool>();
  ASSIGN_OR_RETURN(Tensor splits,
                   index::SegmentSplits(context, rows.values<int64_t>(), dense_shape[0]));
  RETURN_IF_ERROR(MakeRoomInEmptyRows(context, splits.mutable_values<int64_t>(), empty));
  const Indices starts = splits.values<int64_t>();
  RETURN_IF_ERROR(index::CheckFits("the number of entries", starts.back(), indices.dtype()));

  // Every entry starts as that of an empty row: the default value, at [row, 0, ...].
  RETURN_IF_ERROR(context.AllocateOutput(kIndices, {starts.back(), rank}));
  RETURN_IF_ERROR(context.AllocateOutput(kValues, {starts.back()}));
  Tensor& new_indices = context.output(kIndices);
  Tensor& new_values = context.output(kValues);
  RETURN_IF_ERROR(layout::FillWith(context, context.input(3).data(), new_values));
  RETURN_IF_ERROR(context.Zero(new_indices.mutable_data(), new_indices.bytes()));
  const IndexWriter coordinates(new_indices);
  RETURN_IF_ERROR(
      context.ParallelFor(dense_shape[0], kCostPerIndex, [=](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) coordinates.Set(starts[row] * rank, row);
      }));

  ASSIGN_OR_RETURN(Tensor places, context.Temporary(rows.spec()));
  RETURN_IF_ERROR(index::ForEachPlace(
      context, rows.values<int64_t>(), starts,
      [data = places.mutable_data<int64_t>()](int64_t i, int64_t place) { data[i] = place; }));
  ASSIGN_OR_RETURN(context.output(kPlaces),
                   Convert(context.environment(), places, indices.dtype()));
  const auto scatter = [&](const Tensor& entries, Tensor& target) {
    return index::ScatterRows(context, places.values<int64_t>(),
                              index::BytesFrom(entries.spec(), 1), entries.data(),
                              index::ScatterSource::kRowPerIndex, target.mutable_data());
  };
  RETURN_IF_ERROR(scatter(indices, new_indices));
  return scatter(values, new_values);
}

absl::StatusOr<Plan> PlanFillEmptyRows(const CallSpec& call) {
  const TensorSpec& indices = call.input(0);
  const TensorSpec& values = call.input(1);
  const TensorSpec& dense_shape = call.input(2);
  RETURN_IF_ERROR(CheckRank("values", values, 1));
  RETURN_IF_ERROR(CheckSizesVector("denseShape", dense_shape));
  if (dense_shape.dim(0) == 0) return InvalidArgument("denseShape must have at least one size");
  RETURN_IF_ERROR(CheckHasShape("indices", indices, {values.dim(0), dense_shape.dim(0)}));
  RETURN_IF_ERROR(CheckRank("defaultValue", call.input(3), 0));
  RETURN_IF_ERROR(layout::CheckSameDType("defaultValue", call.input(3), "values", values));
  return Plan{.outputs = {{indices.dtype}, {values.dtype}, {DType::kBool}, {indices.dtype}},
              .cost = 4 * index::RowsCost(values.dim(0), index::BytesFrom(indices, 1)),
              .run = RunFillEmptyRows};
}

absl::Status RunReshape(RunContext& context) {
  const Shape old_shape = DimsOf(context.input(1));
  RETURN_IF_ERROR(WithContext(CheckShape(old_shape), "inputShape"));
  ASSIGN_OR_RETURN(const Shape shape,
                   layout::InferShape("newShape", DimsOf(context.input(2)), old_shape));
  const int rank = shape.rank();
  const IndexWriter sizes(context.output(1));
  for (int axis = 0; axis < rank; ++axis) {
    RETURN_IF_ERROR(index::CheckFits("newShape", shape.dim(axis), context.output(1).dtype()));
    sizes.Set(axis, shape.dim(axis));
  }

  const int64_t count = context.input(0).dim(0);
  ASSIGN_OR_RETURN(const Tensor indices, index::AsInt64(context, context.input(0)));
  ASSIGN_OR_RETURN(
      const Tensor positions,
      index::FlattenCoordinates(context, "inputIndices", indices, count, old_shape.dims()));
  if (rank == 0) return absl::OkStatus();
  const IndexWriter coordinates(context.output(0));
  return context.ParallelFor(count, 5.0 * rank, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      int64_t position = positions.data<int64_t>()[i];
      for (int axis = rank - 1; axis > 0; --axis) {
        const int64_t size = shape.dim(axis);
        const int64_t quotient = position / size;
        coordinates.Set(i * rank + axis, position - quotient * size);
        position = quotient;
      }
      coordinates.Set(i * rank, position);
    }
  });
}

absl::StatusOr<Plan> PlanReshape(const CallSpec& call) {
  const TensorSpec& indices = call.input(0);
  RETURN_IF_ERROR(CheckRank("inputIndices", indices, 2));
  RETURN_IF_ERROR(CheckSizesVector("inputShape", call.input(1)));
  RETURN_IF_ERROR(CheckSizesVector("newShape", call.input(2)));
  const int64_t count = indices.dim(0);
  RETURN_IF_ERROR(CheckHasShape("inputIndices", indices, {count, call.input(1).dim(0)}));
  const int64_t rank = call.input(2).dim(0);
  return Plan{.outputs = {{indices.dtype, {count, rank}}, {indices.dtype, {rank}}},
              .cost = 5.0 * static_cast<double>(count * (rank + 1)),
              .run = RunReshape,
              .scratch_bytes = TensorSpec{DType::kInt64, {count, indices.dim(1) + 1}}.bytes()};
}

absl::StatusOr<Plan> PlanToDense(const CallSpec& call) {
  const TensorSpec& indices = call.input(0);
  const TensorSpec& values = call.input(1);
  const TensorSpec y = {values.dtype, call.attrs().Ints("outputShape")};
  RETURN_IF_ERROR(WithContext(CheckShape(y.shape), "outputShape"));
  RETURN_IF_ERROR(CheckRank("sparseIndices", indices, 0, 2));
  const int64_t count = indices.rank() > 0 ? indices.dim(0) : 1;
  const int64_t depth = indices.rank() > 1 ? indices.dim(1) : 1;
  if (depth != y.rank()) {
    return InvalidArgument("outputShape must have %d sizes for sparseIndices %s, got %s", depth,
                           indices.shape, y.shape);
  }
  if (values.rank() > 0) RETURN_IF_ERROR(CheckHasShape("sparseValues", values, {count}));
  RETURN_IF_ERROR(CheckRank("defaultValue", call.input(2), 0));
  RETURN_IF_ERROR(layout::CheckSameDType("defaultValue", call.input(2), "sparseValues", values));

  const auto source =
      values.rank() == 0 ? index::ScatterSource::kOneRow : index::ScatterSource::kRowPerIndex;
  const auto run = [count, source](RunContext& context) {
    Tensor& dense = context.output();
    ASSIGN_OR_RETURN(const Tensor positions,
                     index::FlattenCoordinates(context, "sparseIndices", context.input(0), count,
                                               dense.shape().dims()));
    RETURN_IF_ERROR(layout::FillWith(context, context.input(2).data(), dense));
    return index::ScatterRows(context, positions.values<int64_t>(), ElementBytes(dense.dtype()),
                              context.input(1).data(), source, dense.mutable_data());
  };
  return Plan{.outputs = {y},
              .cost = CopyCost(y.bytes()) + index::RowsCost(count, depth * 8),
              .run = run,
              .scratch_bytes = index::FlattenScratchBytes(count, depth)};
}

}  // namespace

void AddSparseKernels(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "SparseFillEmptyRows",
      .doc = "Sorts a sparse tensor's entries by row, and gives each empty row one entry of "
             "defaultValue. Also tells which rows were empty, and where each old entry went.",
      .inputs = {index::TypedIndexInput("indices"),
                 {"values"},
                 IndexInput("denseShape"),
                 {"defaultValue"}},
      .outputs = {{"outputIndices"}, {"outputValues"}, {"emptyRowIndicator"}, {"reverseIndexMap"}},
      .data_dependent_shape = true,
      .example = "indices=int32:[[2,1],[0,0]] values=[5,6] denseShape=int32:[3,2] defaultValue=-1",
      .plan = PlanFillEmptyRows,
  });
  kernels.push_back({
      .name = "SparseReshape",
      .doc =
          "The indices of a sparse tensor's entries under another shape, and that shape. One size "
          "of newShape may be -1, and takes what is left.",
      .inputs = {index::TypedIndexInput("inputIndices"), IndexInput("inputShape"),
                 IndexInput("newShape")},
      .outputs = {{"outputIndices"}, {"outputShape"}},
      .example = "inputIndices=int32:[[0,1],[1,2]] inputShape=int32:[2,3] newShape=int32:[3,-1]",
      .plan = PlanReshape,
  });
  kernels.push_back({
      .name = "SparseToDense",
      .doc =
          "A tensor with sparseValues, or one value, at sparseIndices and defaultValue elsewhere. "
          "Of values for one place the last wins.",
      .inputs = {IndexInput("sparseIndices"), {"sparseValues"}, {"defaultValue"}},
      .attrs = {{"outputShape", AttrType::kInts, std::nullopt, "The shape of the result.", 0}},
      .example = "sparseIndices=int32:[[0,1],[1,0]] sparseValues=[5,6] defaultValue=0 "
                 "outputShape=[2,2]",
      .plan = PlanToDense,
  });
}

}  // namespace tensord::sparse
