// RaggedTensorToTensor: finds each value's place in the dense result, level by level, and scatters.

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "kernels/core/status_macros.h"
#include "kernels/index/rows.h"
#include "kernels/index/segment_sum.h"
#include "kernels/layout/planning.h"
#include "kernels/sparse/family.h"
#include "kernels/sparse/ragged_rows.h"

namespace tensord::sparse {
namespace {

using index::Indices;

enum Inputs { kShape, kValues, kDefault, kPartitions };

// The names are those of rowPartitionTypes.
constexpr std::string_view kFirstDimSize = "FIRST_DIM_SIZE";
constexpr std::string_view kValueRowIds = "VALUE_ROWIDS";
constexpr std::string_view kRowSplits = "ROW_SPLITS";

std::string PartitionName(size_t position) {
  return absl::StrCat("rowPartitionTensors.", position);
}

// The int64 splits of each level, outermost first. The outermost has one row: the first axis.
absl::StatusOr<std::vector<Tensor>> ReadLevels(const RunContext& context,
                                               const std::vector<std::string>& types) {
  const std::span<const Tensor> partitions = context.list(kPartitions);
  const bool size_is_given = types[0] == kFirstDimSize;
  int64_t rows = size_is_given ? partitions[0].data<int64_t>()[0] : partitions[0].dim(0) - 1;
  if (rows < 0) return InvalidArgument("%s must be at least 0, got %d", PartitionName(0), rows);
  std::vector<Tensor> levels(1);
  ASSIGN_OR_RETURN(levels[0], SplitsOfLengths(context, 1, 0, [=](int64_t) { return rows; }));

  for (size_t position = size_is_given ? 1 : 0; position < partitions.size(); ++position) {
    const std::string name = PartitionName(position);
    const Indices given = partitions[position].values<int64_t>();
    if (types[position] == kValueRowIds) {
      RETURN_IF_ERROR(index::CheckIndices(context, name, given, rows));
      RETURN_IF_ERROR(index::CheckSorted(context, name, given));
      ASSIGN_OR_RETURN(levels.emplace_back(), index::SegmentSplits(context, given, rows));
    } else {
      if (std::ssize(given) - 1 != rows) {
        return InvalidArgument("%s must split %d rows, got %d", name, rows, given.size() - 1);
      }
      if (given[0] != 0) return InvalidArgument("%s[0] must be 0, got %d", name, given[0]);
      RETURN_IF_ERROR(index::CheckSorted(context, name, given));
      levels.push_back(partitions[position]);
    }
    rows = levels.back().values<int64_t>().back();
  }
  if (rows > context.input(kValues).dim(0)) {
    return InvalidArgument("rowPartitionTensors describe %d values, more than values %s has", rows,
                           context.input(kValues).spec());
  }
  return levels;
}

absl::StatusOr<int64_t> LongestRow(const RunContext& context, Indices splits) {
  int64_t longest = 0;
  const auto measure = [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) longest = std::max(longest, splits[i + 1] - splits[i]);
  };
  RETURN_IF_ERROR(context.SerialFor(std::ssize(splits) - 1, index::kCostPerIndex, measure));
  return longest;
}

absl::StatusOr<Shape> DenseShape(const RunContext& context, const std::vector<Tensor>& levels) {
  const Tensor& values = context.input(kValues);
  const int ragged_axes = static_cast<int>(levels.size());
  const Indices asked = context.input(kShape).values<int64_t>();
  Dims dims(asked.begin(), asked.end());
  if (context.input(kShape).rank() == 0) {
    if (asked[0] != -1) return InvalidArgument("shape must be a vector or -1, got %d", asked[0]);
    dims.assign(ragged_axes + values.rank() - 1, -1);
  }
  for (int axis = 0; axis < std::ssize(dims); ++axis) {
    int64_t& size = dims[axis];
    if (size < -1) return InvalidArgument("shape[%d] must be at least -1, got %d", axis, size);
    if (axis >= ragged_axes) {
      const int64_t fixed = values.dim(axis - ragged_axes + 1);
      if (size != -1 && size != fixed) {
        return InvalidArgument("shape[%d] must be %d or -1 for values %s, got %d", axis, fixed,
                               values.spec(), size);
      }
      size = fixed;
    } else if (size == -1) {
      ASSIGN_OR_RETURN(size, LongestRow(context, levels[axis].values<int64_t>()));
    }
  }
  return Shape(dims);
}

// From the places of a level's rows to those of its items, when a row has room for `width`. What is
// cut off has the place -1.
absl::StatusOr<Tensor> PlaceItems(const RunContext& context, Indices row_places, Indices splits,
                                  int64_t width) {
  ASSIGN_OR_RETURN(Tensor result, context.Temporary({DType::kInt64, {splits.back()}}));
  auto* places = result.mutable_data<int64_t>();
  RETURN_IF_ERROR(ForEachRowPiece(context, splits, [=](const RowPiece piece) {
    const int64_t row_place = row_places[piece.row];
    const int64_t room = row_place < 0 ? 0 : width;
    for (int32_t i = 0; i < piece.count; ++i) {
      const int64_t column = piece.first_column + i;
      places[piece.first_item + i] = column < room ? row_place * width + column : -1;
    }
  }));
  return result;
}

absl::Status Run(RunContext& context, const std::vector<std::string>& types) {
  ASSIGN_OR_RETURN(const std::vector<Tensor> levels, ReadLevels(context, types));
  ASSIGN_OR_RETURN(Shape shape, DenseShape(context, levels));
  RETURN_IF_ERROR(context.AllocateOutput(0, std::move(shape)));
  Tensor& y = context.output();
  if (y.num_elements() == 0) return absl::OkStatus();

  ASSIGN_OR_RETURN(Tensor places, context.Temporary({DType::kInt64, {1}}));
  places.mutable_data<int64_t>()[0] = 0;
  for (int axis = 0; axis < std::ssize(levels); ++axis) {
    ASSIGN_OR_RETURN(places, PlaceItems(context, places.values<int64_t>(),
                                        levels[axis].values<int64_t>(), y.dim(axis)));
  }
  const Tensor& padding = context.input(kDefault);
  RETURN_IF_ERROR(layout::Broadcasting(padding.spec(), y.shape())
                      .Run(context, padding.data(), y.mutable_data()));
  const Tensor& values = context.input(kValues);
  return index::ScatterRows(context, places.values<int64_t>(), index::BytesFrom(values.spec(), 1),
                            values.data(), index::ScatterSource::kRowPerIndex, y.mutable_data());
}

absl::Status CheckPartitions(std::span<const TensorSpec> partitions,
                             const std::vector<std::string>& types) {
  if (types.size() != partitions.size()) {
    return InvalidArgument(
        "rowPartitionTypes needs one entry for each of the %d "
        "rowPartitionTensors, got %d",
        partitions.size(), types.size());
  }
  for (size_t i = 0; i < types.size(); ++i) {
    const TensorSpec& partition = partitions[i];
    if (types[i] == (i == 0 ? kValueRowIds : kFirstDimSize)) {
      return InvalidArgument(
          "rowPartitionTypes[%d] cannot be %s: %s comes first, and only first, "
          "unless %s does",
          i, types[i], kFirstDimSize, kRowSplits);
    }
    if (types[i] == kFirstDimSize) {
      if (partition.num_elements() == 1) continue;
      return InvalidArgument("%s must be one size, got %s", PartitionName(i), partition.shape);
    }
    RETURN_IF_ERROR(CheckRank(PartitionName(i), partition, 1));
    if (types[i] == kRowSplits && partition.dim(0) == 0) {
      return InvalidArgument("%s must have at least one element", PartitionName(i));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Plan> PlanToTensor(const CallSpec& call) {
  const TensorSpec& values = call.input(kValues);
  const TensorSpec& default_value = call.input(kDefault);
  std::vector<std::string> types = call.attrs().Strings("rowPartitionTypes");
  RETURN_IF_ERROR(CheckPartitions(call.list(kPartitions), types));
  RETURN_IF_ERROR(CheckRank("values", values, 1, kMaxRank));
  const int64_t rank = std::ssize(types) - (types[0] == kFirstDimSize ? 1 : 0) + values.rank();
  if (rank > kMaxRank) {
    return InvalidArgument("rowPartitionTensors and values give rank %d, above %d", rank, kMaxRank);
  }
  if (call.input(kShape).rank() > 0) {
    RETURN_IF_ERROR(CheckHasShape("shape", call.input(kShape), {rank}));
  }

  RETURN_IF_ERROR(layout::CheckSameDType("defaultValue", default_value, "values", values));
  const Shape item = layout::WithoutAxis(values.shape, 0);
  const absl::StatusOr<Shape> both = Broadcast(default_value.shape, item);
  if (!both.ok() || *both != item) {
    return InvalidArgument("defaultValue %s must broadcast to one item of values %s",
                           default_value.shape, values.shape);
  }
  return Plan{
      .outputs = {{values.dtype}},
      .cost = 3 * index::RowsCost(values.dim(0), index::BytesFrom(values, 1)),
      .run = [types = std::move(types)](RunContext& context) { return Run(context, types); }};
}

}  // namespace

void AddRaggedTensorToTensor(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "RaggedTensorToTensor",
      .doc =
          "Makes a ragged tensor dense: cuts its rows to shape, or pads them with defaultValue. A "
          "size of -1 fits the longest row, and the scalar -1 stands for all such sizes.",
      .inputs = {IndexInput("shape"),
                 {"values"},
                 {"defaultValue"},
                 IndexInput("rowPartitionTensors", Arity::kList)},
      .attrs = {{.name = "rowPartitionTypes",
                 .type = AttrType::kStrings,
                 .doc = "What each of rowPartitionTensors holds, outermost first.",
                 .choices = {kFirstDimSize, kValueRowIds, kRowSplits}}},
      .data_dependent_shape = true,
      .example = "shape=int32:[3,2] values=[1,2,3] defaultValue=0 "
                 "rowPartitionTensors.0=int32:[0,2,2,3] rowPartitionTypes=[\"ROW_SPLITS\"]",
      .plan = PlanToTensor,
  });
}

}  // namespace tensord::sparse
