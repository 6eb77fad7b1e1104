// Loops over the rows of a ragged tensor. Row `i` has the items from splits[i] up to splits[i + 1].

#pragma once

#include <algorithm>
#include <cstdint>

#include "kernels/core/run_context.h"
#include "kernels/index/indices.h"

namespace tensord::sparse {

// Items that follow each other in one row.
struct RowPiece {
  int64_t row;
  int64_t first_column;
  int64_t first_item;
  int32_t count;
};

// Calls `visit(piece)` on pieces that cover all items. They are shared out evenly among the
// workers, however much the rows differ in length. Requires splits that have passed CheckSplits.
template <class Visitor>
absl::Status ForEachRowPiece(const RunContext& context, index::Indices splits, Visitor visit) {
  const auto visit_block = [=](int64_t begin, int64_t end) {
    int64_t item = splits.front() + begin;
    const int64_t last = splits.front() + end;
    for (int64_t row = std::ranges::upper_bound(splits, item) - splits.begin() - 1; item < last;) {
      const int64_t count = std::min({splits[row + 1] - item, last - item, int64_t{1} << 20});
      visit(RowPiece{row, item - splits[row], item, static_cast<int32_t>(count)});
      item += count;
      if (item == splits[row + 1]) ++row;
    }
  };
  return context.ParallelFor(splits.back() - splits.front(), index::kCostPerIndex, visit_block);
}

// The int64 splits of `rows` rows whose lengths are `length(row)`, a StatusOr. They saturate.
template <class Length>
absl::StatusOr<Tensor> SplitsOfLengths(const RunContext& context, int64_t rows,
                                       Nanoseconds cost_per_row, Length length) {
  absl::StatusOr<Tensor> result = context.Temporary({DType::kInt64, {rows + 1}});
  if (!result.ok()) return result;
  auto* splits = result->mutable_data<int64_t>();
  splits[0] = 0;
  absl::Status status = context.SerialFor(rows, cost_per_row, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const absl::StatusOr<int64_t> items = length(row);
      if (!items.ok()) return items.status();
      splits[row + 1] = SaturatingAdd(splits[row], *items);
    }
    return absl::OkStatus();
  });
  if (!status.ok()) return status;
  return result;
}

}  // namespace tensord::sparse
