#include "kernels/reduce/ranking.h"

#include <hwy/contrib/sort/vqsort.h>

#include <functional>
#include <utility>

#include "kernels/core/status_macros.h"

namespace tensord::reduce {
namespace {

// The library's sort cannot be cancelled, so it is given a few milliseconds' worth at a time.
constexpr int64_t kMaxLibrarySort = 1 << 17;

// Up to this many comparisons, selection is quicker than the library's smallest sorting network.
constexpr int64_t kMaxSelectionSteps = 256;

template <class R>
void Select(std::span<R> ranks, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    R highest = ranks[i];
    for (R& other : ranks.subspan(i + 1)) {
      const R both = highest ^ other;
      highest = std::max(highest, other);
      other = both ^ highest;
    }
    ranks[i] = highest;
  }
}

void LibrarySort(std::span<uint64_t> ranks) {
  thread_local const hwy::Sorter sorter;
  sorter(ranks.data(), ranks.size(), hwy::SortDescending());
}

// Highway's sort of keys this wide aborts on the baseline target.
void LibrarySort(std::span<__uint128_t> ranks) { std::ranges::sort(ranks, std::greater()); }

// Moves the upper half of the range of values to the front, and returns its size. Halving the range
// bounds the depth of the recursion by the bits of a rank, whatever the data.
template <class R>
absl::StatusOr<int64_t> Split(const RunContext& context, std::span<R> ranks) {
  R lowest = ranks[0];
  R highest = ranks[0];
  RETURN_IF_ERROR(context.SerialFor(std::ssize(ranks), 1, [&](int64_t begin, int64_t end) {
    R low = lowest;
    R high = highest;
    for (const R rank : ranks.subspan(begin, end - begin)) {
      low = std::min(low, rank);
      high = std::max(high, rank);
    }
    lowest = low;
    highest = high;
  }));
  int64_t upper = 0;
  RETURN_IF_ERROR(context.SerialFor(std::ssize(ranks), 2, [&](int64_t begin, int64_t end) {
    const R middle = lowest + (highest - lowest) / 2;
    int64_t next = upper;
    for (R& rank : ranks.subspan(begin, end - begin)) {
      const bool above = rank > middle;
      std::swap(rank, ranks[next]);
      next += static_cast<int64_t>(above);
    }
    upper = next;
  }));
  return upper;
}

template <class R>
absl::Status Sort(const RunContext& context, std::span<R> ranks, int64_t count) {
  if (count * std::ssize(ranks) <= kMaxSelectionSteps) {
    Select(ranks, count);
    return absl::OkStatus();
  }
  if (std::ssize(ranks) <= kMaxLibrarySort) {
    LibrarySort(ranks);
    return context.Checkpoint();
  }
  ASSIGN_OR_RETURN(const int64_t upper, Split(context, ranks));
  RETURN_IF_ERROR(Sort(context, ranks.first(upper), std::min(count, upper)));
  return Sort(context, ranks.subspan(upper), std::max<int64_t>(count - upper, 0));
}

}  // namespace

absl::Status SortHighest(const RunContext& context, std::span<uint64_t> ranks, int64_t count) {
  return Sort(context, ranks, count);
}

absl::Status SortHighest(const RunContext& context, std::span<__uint128_t> ranks, int64_t count) {
  return Sort(context, ranks, count);
}

}  // namespace tensord::reduce
