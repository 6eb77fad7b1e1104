#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <span>
#include <type_traits>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/index/family.h"
#include "kernels/index/indices.h"

namespace tensord::index {
namespace {

// Searches run this many abreast and without branches, so that their loads overlap.
constexpr int kAbreast = 8;

Nanoseconds CostPerSearch(int64_t length) {
  return 1.0 + static_cast<double>(std::bit_width(static_cast<uint64_t>(length)));
}

// For each of kCount values, counts the elements of `sorted` that go `before` it.
template <int kCount, class T, class Before>
void Search(std::span<const T> sorted, const T* values, Before before, int32_t* counts) {
  std::array<int64_t, kCount> lowest = {};
  for (int64_t length = std::ssize(sorted); length > 1; length -= length / 2) {
    const int64_t half = length / 2;
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      lowest[i] += half & -int64_t{before(sorted[lowest[i] + half - 1], values[i])};
    }
  }
  for (int i = 0; i < kCount; ++i) {
    counts[i] = static_cast<int32_t>(lowest[i] + (before(sorted[lowest[i]], values[i]) ? 1 : 0));
  }
}

template <class T, class Before>
absl::Status SearchRows(RunContext& context, Before before) {
  const int64_t length = context.input(0).dim(-1);
  const int64_t per_row = context.input(1).dim(-1);
  const std::span<const T> sequences = context.input(0).values<T>();
  const T* values = context.input(1).data<T>();
  Tensor& y = context.output();
  auto* counts = y.mutable_data<int32_t>();
  if (length == 0) return context.Zero(counts, y.bytes());
  return context.ParallelFor(
      y.num_elements(), CostPerSearch(length), [=](int64_t begin, int64_t end) {
        for (int64_t row = begin / per_row, i = begin; i < end; ++row) {
          const std::span<const T> sorted = sequences.subspan(row * length, length);
          const int64_t row_end = std::min(end, (row + 1) * per_row);
          for (; i + kAbreast <= row_end; i += kAbreast) {
            Search<kAbreast>(sorted, values + i, before, counts + i);
          }
          for (; i < row_end; ++i) Search<1>(sorted, values + i, before, counts + i);
        }
      });
}

absl::StatusOr<Plan> PlanSearchSorted(const CallSpec& call) {
  const TensorSpec& sorted = call.input(0);
  const TensorSpec& values = call.input(1);
  RETURN_IF_ERROR(CheckRank("sortedSequence", sorted, 1, kMaxRank));
  if (values.rank() != sorted.rank() ||
      !std::equal(sorted.dims().begin(), sorted.dims().end() - 1, values.dims().begin())) {
    return InvalidArgument("values %s must match sortedSequence %s on every axis but the last",
                           values.shape, sorted.shape);
  }
  RETURN_IF_ERROR(CheckFits("the length of sortedSequence", sorted.dim(-1), DType::kInt32));
  const bool left = call.attrs().String("side") == "left";
  return Plan{.outputs = {{DType::kInt32, values.shape}},
              .cost = static_cast<double>(values.num_elements()) * CostPerSearch(sorted.dim(-1)),
              .run = [left](RunContext& context) {
                return VisitOneOf<float, double, int32_t, int64_t>(
                    context.input(0).dtype(), [&]<class T>(std::type_identity<T>) {
                      return left ? SearchRows<T>(context, std::less<T>())
                                  : SearchRows<T>(context, std::less_equal<T>());
                    });
              }};
}

}  // namespace

void AddSearchSorted(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "SearchSorted",
      .doc = "Where each value would go in its row of sortedSequence, to keep that ascending.",
      .inputs = {NumberInput("sortedSequence", kReals), NumberInput("values", kReals)},
      .outputs = {{.name = "y", .stored_back = false}},
      .attrs = {{.name = "side",
                 .type = AttrType::kString,
                 .default_value = "left",
                 .doc = "Whether a value goes before or after those that equal it.",
                 .choices = {"left", "right"}}},
      .example = "sortedSequence=[[1,3,3,7]] values=[[3,8]] side=right",
      .plan = PlanSearchSorted,
  });
}

}  // namespace tensord::index
