// Sums of rows by segment.
//
// The dtypes are those that Role::kNumber gives. Floats are summed in float64 and integers in 64
// bits, in the order of the rows, so the result does not depend on the number of workers.

#pragma once

#include <cstdint>

#include "kernels/core/run_context.h"
#include "kernels/core/tensor.h"
#include "kernels/index/indices.h"

namespace tensord::index {

// The splits of `ids` once sorted: `segments + 1` int64s, where segment `s` has the places from
// splits[s] up to splits[s + 1]. Ids outside [0, segments) have no place.
absl::StatusOr<Tensor> SegmentSplits(const RunContext& context, Indices ids, int64_t segments);

// A counting sort: calls `visit(i, place)` for each id that has a place, in order.
template <class Visitor>
absl::Status ForEachPlace(const RunContext& context, Indices ids, Indices splits, Visitor visit) {
  const int64_t segments = std::ssize(splits) - 1;
  const absl::StatusOr<BufferPtr> scratch = context.Scratch(segments * int64_t{sizeof(int64_t)});
  if (!scratch.ok()) return scratch.status();
  auto* next = (*scratch)->as<int64_t>();
  absl::Status copied = context.Copy(splits.data(), next, (*scratch)->size());
  if (!copied.ok()) return copied;
  return context.SerialFor(std::ssize(ids), 2 * kCostPerLookup, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (InRange(ids[i], segments)) visit(i, next[ids[i]]++);
    }
  });
}

enum class Combine : uint8_t { kSum, kMean };

// Row `s` of `y` is the sum or mean of rows members[splits[s]], ..., members[splits[s + 1] - 1] of
// `x`, or zero if there are none. Requires that `y` is not empty, and the members are rows of `x`.
absl::Status CombineSegments(const RunContext& context, const Tensor& x, Indices splits,
                             Indices members, Combine combine, Tensor& y);

// Adds row `i` of `x` to row ids[i] of `y`, which starts as `segments` rows of zeros. Ids outside
// [0, segments) are skipped. If `x` is null, rows are one element, and that is 1.
absl::Status SumById(const RunContext& context, const Tensor* x, Indices ids, int64_t segments,
                     Tensor& y);

// What SumById takes from the context, for `count` ids.
int64_t SumByIdScratchBytes(int64_t count, int64_t segments, const TensorSpec& y);

}  // namespace tensord::index
