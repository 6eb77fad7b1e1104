#include "kernels/reduce/ranking.h"

#include <hwy/contrib/sort/vqsort.h>

#include <array>
#include <functional>
#include <random>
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

// Near the median. It is drawn at random, so that no data can make the recursion deep.
template <class R>
R Middle(std::span<R> ranks) {
  thread_local std::minstd_rand random(std::random_device{}());
  std::uniform_int_distribution<size_t> position(0, ranks.size() - 1);
  std::array<R, 127> sample;
  for (R& rank : sample) rank = ranks[position(random)];
  std::ranges::nth_element(sample, sample.begin() + sample.size() / 2);
  return sample[sample.size() / 2];
}

// Moves the higher half or so to the front, and returns its size.
template <class R>
absl::StatusOr<int64_t> Split(const RunContext& context, std::span<R> ranks) {
  const R pivot = Middle(ranks);
  int64_t upper = 0;
  RETURN_IF_ERROR(context.SerialFor(std::ssize(ranks), 2, [&](int64_t begin, int64_t end) {
    const R middle = pivot;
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
  if (count <= upper) return Sort(context, ranks.first(upper), count);
  const auto sort_halves = [&](int64_t begin, int64_t end) {
    if (begin == 0) RETURN_IF_ERROR(Sort(context, ranks.first(upper), upper));
    return end == 2 ? Sort(context, ranks.subspan(upper), count - upper) : absl::OkStatus();
  };
  return context.ParallelFor(2, 5 * static_cast<double>(upper), sort_halves);
}

}  // namespace

absl::Status SortHighest(const RunContext& context, std::span<uint64_t> ranks, int64_t count) {
  return Sort(context, ranks, count);
}

absl::Status SortHighest(const RunContext& context, std::span<__uint128_t> ranks, int64_t count) {
  return Sort(context, ranks, count);
}

}  // namespace tensord::reduce
