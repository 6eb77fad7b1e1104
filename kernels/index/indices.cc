#include "kernels/index/indices.h"

#include <cstdint>
#include <limits>

#include "kernels/core/status_macros.h"

namespace tensord::index {

absl::Status OutOfRange(std::string_view name, int64_t position, int64_t index, int64_t limit) {
  return InvalidArgument("%s[%d] must be in [0, %d), got %d", name, position, limit, index);
}

absl::Status CheckCoordinates(const RunContext& context, std::string_view name, Indices coordinates,
                              Indices limits) {
  const int64_t depth = std::ssize(limits);
  if (depth == 0) return absl::OkStatus();
  return context.ParallelFor(std::ssize(coordinates) / depth,
                             kCostPerIndex * static_cast<double>(depth),
                             [=](int64_t begin, int64_t end) {
                               for (int64_t row = begin; row < end; ++row) {
                                 for (int64_t axis = 0; axis < depth; ++axis) {
                                   const int64_t index = coordinates[row * depth + axis];
                                   if (InRange(index, limits[axis])) continue;
                                   return InvalidArgument("%s[%d,%d] must be in [0, %d), got %d",
                                                          name, row, axis, limits[axis], index);
                                 }
                               }
                               return absl::OkStatus();
                             });
}

absl::StatusOr<Tensor> FlattenCoordinates(const RunContext& context, std::string_view name,
                                          const Tensor& coordinates, int64_t count,
                                          Indices limits) {
  const Indices given = coordinates.values<int64_t>();
  const int64_t depth = std::ssize(limits);
  if (depth == 1) {
    RETURN_IF_ERROR(CheckIndices(context, name, given, limits[0]));
    return coordinates;
  }
  RETURN_IF_ERROR(CheckCoordinates(context, name, given, limits));
  ASSIGN_OR_RETURN(Tensor positions, context.Temporary({DType::kInt64, {count}}));
  auto* flat = positions.mutable_data<int64_t>();
  RETURN_IF_ERROR(context.ParallelFor(
      count, kCostPerIndex * static_cast<double>(depth + 1), [=](int64_t begin, int64_t end) {
        for (int64_t row = begin; row < end; ++row) {
          int64_t position = 0;
          for (int64_t axis = 0; axis < depth; ++axis) {
            position = position * limits[axis] + given[row * depth + axis];
          }
          flat[row] = position;
        }
      }));
  return positions;
}

absl::Status CheckSorted(const RunContext& context, std::string_view name, Indices indices) {
  if (indices.empty()) return absl::OkStatus();
  if (indices[0] < 0) return InvalidArgument("%s[0] must be at least 0, got %d", name, indices[0]);
  return context.ParallelFor(
      std::ssize(indices) - 1, kCostPerIndex, [=](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          if (indices[i] <= indices[i + 1]) continue;
          return InvalidArgument("%s must be in ascending order, got %d after %d at position %d",
                                 name, indices[i + 1], indices[i], i + 1);
        }
        return absl::OkStatus();
      });
}

absl::Status CheckSplits(const RunContext& context, std::string_view name, Indices splits,
                         int64_t limit) {
  if (splits.empty()) return InvalidArgument("%s must have at least one element", name);
  RETURN_IF_ERROR(CheckSorted(context, name, splits));
  if (splits.back() <= limit) return absl::OkStatus();
  return InvalidArgument("%s must not pass the %d items that it splits, got %d", name, limit,
                         splits.back());
}

absl::Status CheckFits(std::string_view what, int64_t value, DType dtype) {
  const int64_t most = dtype == DType::kInt32 ? std::numeric_limits<int32_t>::max() : kMaxElements;
  if (value <= most) return absl::OkStatus();
  return InvalidArgument("%s overflows %s: it may be at most %d, got %d", what, dtype, most, value);
}

}  // namespace tensord::index
