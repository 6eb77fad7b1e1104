// RaggedGather and RaggedRange.

#include <cmath>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/status_macros.h"
#include "kernels/index/rows.h"
#include "kernels/layout/planning.h"
#include "kernels/layout/progression.h"
#include "kernels/sparse/family.h"
#include "kernels/sparse/ragged_rows.h"

namespace tensord::sparse {
namespace {

using index::Indices;

// Makes int64 `splits` an output, in its planned dtype.
absl::Status SetSplitsOutput(RunContext& context, int position, DType dtype, const Tensor& splits) {
  RETURN_IF_ERROR(index::CheckFits("the number of items", splits.values<int64_t>().back(), dtype));
  ASSIGN_OR_RETURN(context.output(position), Convert(context.environment(), splits, dtype));
  return absl::OkStatus();
}

// Some rows of one level of a ragged tensor: their own splits, and where their items come from.
struct Selection {
  Tensor splits;
  Tensor items;
};

absl::StatusOr<Selection> SelectRows(const RunContext& context, Indices splits, Indices rows) {
  Selection selection;
  ASSIGN_OR_RETURN(selection.splits, SplitsOfLengths(context, std::ssize(rows),
                                                     index::kCostPerLookup, [=](int64_t i) {
                                                       return splits[rows[i] + 1] - splits[rows[i]];
                                                     }));
  const Indices new_splits = selection.splits.values<int64_t>();
  ASSIGN_OR_RETURN(selection.items, context.Temporary({DType::kInt64, {new_splits.back()}}));
  auto* items = selection.items.mutable_data<int64_t>();
  RETURN_IF_ERROR(ForEachRowPiece(context, new_splits, [=](const RowPiece piece) {
    const int64_t first = splits[rows[piece.row]] + piece.first_column;
    for (int32_t i = 0; i < piece.count; ++i) items[piece.first_item + i] = first + i;
  }));
  return selection;
}

absl::Status RunGather(RunContext& context, DType splits_dtype) {
  const std::span<const Tensor> levels = context.list(0);
  const Tensor& values = context.input(1);
  const Tensor& indices = context.input(2);
  RETURN_IF_ERROR(
      index::CheckIndices(context, "indices", indices.values<int64_t>(), levels[0].dim(0) - 1));

  // Each axis of indices after the first becomes a level whose rows have one length.
  int outputs = 0;
  for (int axis = 1; axis < indices.rank(); ++axis) {
    ASSIGN_OR_RETURN(
        const Tensor splits,
        SplitsOfLengths(context, indices.shape().Product(0, axis), index::kCostPerIndex,
                        [length = indices.dim(axis)](int64_t) { return length; }));
    RETURN_IF_ERROR(SetSplitsOutput(context, outputs++, splits_dtype, splits));
  }

  Tensor rows = indices;
  for (size_t level = 0; level < levels.size(); ++level) {
    const int64_t items = level + 1 < levels.size() ? levels[level + 1].dim(0) - 1 : values.dim(0);
    ASSIGN_OR_RETURN(const Tensor splits, index::AsInt64(context, levels[level]));
    RETURN_IF_ERROR(index::CheckSplits(context, absl::StrCat("paramsNestedSplits.", level),
                                       splits.values<int64_t>(), items));
    ASSIGN_OR_RETURN(const Selection selection,
                     SelectRows(context, splits.values<int64_t>(), rows.values<int64_t>()));
    // A scalar index takes the outermost level away.
    if (level > 0 || indices.rank() > 0) {
      RETURN_IF_ERROR(SetSplitsOutput(context, outputs++, splits_dtype, selection.splits));
    }
    rows = selection.items;
  }

  RETURN_IF_ERROR(context.AllocateOutput(outputs, layout::WithDim(values.shape(), 0, rows.dim(0))));
  return index::GatherRows(context,
                           {.rows = values.dim(0), .row_bytes = index::BytesFrom(values.spec(), 1)},
                           "paramsNestedSplits", rows.values<int64_t>(), values.data(),
                           context.output(outputs).mutable_data());
}

absl::StatusOr<Plan> PlanGather(const CallSpec& call) {
  const std::span<const TensorSpec> levels = call.list(0);
  const TensorSpec& values = call.input(1);
  const TensorSpec& indices = call.input(2);
  if (levels.size() > kMaxRank) {
    return InvalidArgument("paramsNestedSplits may have at most %d tensors, got %d", kMaxRank,
                           levels.size());
  }
  DType splits_dtype = DType::kInt32;
  Nanoseconds cost = CopyCost(values.bytes()) + index::RowsCost(indices.num_elements(), 64);
  for (size_t level = 0; level < levels.size(); ++level) {
    if (levels[level].rank() != 1 || levels[level].dim(0) == 0) {
      return InvalidArgument("paramsNestedSplits.%d must be a vector that is not empty, got %s",
                             level, levels[level]);
    }
    if (levels[level].dtype == DType::kInt64) splits_dtype = DType::kInt64;
    cost += index::RowsCost(levels[level].dim(0), 0);
  }
  RETURN_IF_ERROR(CheckRank("paramsDenseValues", values, 1, kMaxRank));

  Plan plan = {.cost = cost, .run = [splits_dtype](RunContext& context) {
                 return RunGather(context, splits_dtype);
               }};
  plan.outputs.assign(levels.size() + indices.rank() - 1, {splits_dtype});
  plan.outputs.push_back({values.dtype});
  return plan;
}

constexpr Nanoseconds kCostPerRange = 10;

template <class T>
absl::Status RunRange(RunContext& context, int64_t rows) {
  using Wide = std::conditional_t<std::is_integral_v<T>, int64_t, double>;
  const auto reader = [&](int position) {
    const Tensor& input = context.input(position);
    return [data = input.data<T>(), step = input.rank()](int64_t row) -> Wide {
      return data[row * step];
    };
  };
  const auto start = reader(0);
  const auto limit = reader(1);
  const auto delta = reader(2);
  const auto length = [&](int64_t row) -> absl::StatusOr<int64_t> {
    if (delta(row) == 0) return InvalidArgument("deltas[%d] must not be 0", row);
    if (!std::isfinite(start(row)) || !std::isfinite(limit(row)) || !std::isfinite(delta(row))) {
      return InvalidArgument(
          "starts, limits and deltas must be finite, got %g, %g and %g in row %d", start(row),
          limit(row), delta(row), row);
    }
    return layout::CountTerms(start(row), limit(row), delta(row));
  };
  ASSIGN_OR_RETURN(const Tensor splits, SplitsOfLengths(context, rows, kCostPerRange, length));
  RETURN_IF_ERROR(SetSplitsOutput(context, 0, DType::kInt32, splits));

  RETURN_IF_ERROR(context.AllocateOutput(1, {splits.values<int64_t>().back()}));
  T* values = context.output(1).mutable_data<T>();
  return ForEachRowPiece(context, splits.values<int64_t>(), [=](const RowPiece piece) {
    const Wide first = start(piece.row);
    const Wide step = delta(piece.row);
    for (int32_t i = 0; i < piece.count; ++i) {
      values[piece.first_item + i] =
          static_cast<T>(layout::Term(first, step, piece.first_column, i));
    }
  });
}

absl::StatusOr<Plan> PlanRange(const CallSpec& call) {
  const TensorSpec* vector = nullptr;
  for (const TensorSpec& input : call.flat_inputs()) {
    if (input.rank() == 0) continue;
    if (vector == nullptr) vector = &input;
    if (input.rank() > 1 || input.shape != vector->shape) {
      return InvalidArgument(
          "starts, limits and deltas must be scalars or vectors of one length, got %s, %s and %s",
          call.input(0).shape, call.input(1).shape, call.input(2).shape);
    }
  }
  const int64_t rows = vector != nullptr ? vector->dim(0) : 1;
  const DType dtype = call.input(0).dtype;
  return Plan{.outputs = {{DType::kInt32}, {dtype}},
              .cost = 2 * kCostPerRange * static_cast<double>(rows),
              .run = [=](RunContext& context) {
                return VisitOneOf<float, double, int32_t, int64_t>(
                    dtype,
                    [&]<class T>(std::type_identity<T>) { return RunRange<T>(context, rows); });
              }};
}

Input RangeInput(std::string_view name) {
  return {name, kIntegers | kFloats, Role::kNumber, Arity::kRequired, ValuesMatter::kAlways};
}

}  // namespace

void AddRaggedKernels(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "RaggedGather",
      .doc = "Picks rows of a ragged tensor. Gives the result's splits, outermost first, and then "
             "its values.",
      .inputs = {index::TypedIndexInput("paramsNestedSplits", Arity::kList),
                 {"paramsDenseValues"},
                 IndexInput("indices")},
      .outputs = {},
      .attrs = {{"outputRaggedRank", AttrType::kInt, kNullAttr,
                 "Ignored: the inputs decide how many splits there are."}},
      .data_dependent_shape = true,
      .example =
          "paramsNestedSplits.0=int32:[0,2,2,3] paramsDenseValues=[1,2,3] indices=int32:[2,0]",
      .plan = PlanGather,
  });
  kernels.push_back({
      .name = "RaggedRange",
      .doc = "A ragged tensor whose row i counts from starts[i] towards limits[i], exclusive, in "
             "steps of deltas[i]. A scalar holds for every row.",
      .inputs = {RangeInput("starts"), RangeInput("limits"), RangeInput("deltas")},
      .outputs = {{.name = "rtNestedSplits", .stored_back = false}, {"rtDenseValues"}},
      .data_dependent_shape = true,
      .example = "starts=int32:[0,5] limits=int32:[3,9] deltas=int32:2",
      .plan = PlanRange,
  });
}

}  // namespace tensord::sparse
