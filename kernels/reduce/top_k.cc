// TopK keeps a short list of candidates. Whenever the list fills, it is cut to the best k, and the
// last of those sets the bar that later elements must pass. Most never do.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

#include "kernels/core/status_macros.h"
#include "kernels/reduce/axis.h"
#include "kernels/reduce/fold.h"
#include "kernels/reduce/kernels.h"
#include "kernels/reduce/ranking.h"
#include "kernels/reduce/search.h"

namespace tensord::reduce {
namespace {

// The most elements that are held against one bar.
constexpr int64_t kMaxStretch = 4096;

struct TopK {
  // The list is cut when it is this long.
  int64_t full() const { return std::max<int64_t>(2 * k, 32); }
  int64_t capacity() const { return std::min(length, full() + kMaxStretch); }
  Nanoseconds row_cost() const {
    return 0.3 * static_cast<double>(length) + 10 * static_cast<double>(std::min(length, 3 * k));
  }

  int64_t rows;
  int64_t length;
  int64_t k;
  bool sorted;
};

// For a small k: a bar that few elements pass, but at least k. It lies just under the k-th largest
// of the maxima of some groups of elements.
template <class T>
std::optional<T> EarlyBar(const TopK& job, const Folder& maximum, const T* x) {
  constexpr int64_t kGroups = 16;
  if (2 * job.k > kGroups || job.length < 8 * kGroups || job.length > kMaxStretch) return {};
  alignas(64) std::byte partials[kGroups * sizeof(double)];
  std::array<T, kGroups> maxima;
  maximum.fold_elements(x, {1, job.length / kGroups, kGroups, kGroups}, partials);
  maximum.finish(partials, kGroups, 1, maxima.data());
  T bar = std::numeric_limits<T>::lowest();
  for (const T candidate : maxima) {
    int32_t reached = 0;
    for (const T other : maxima) reached += static_cast<int32_t>(other >= candidate);
    bar = std::max(bar, reached >= job.k ? candidate : bar);
  }
  if (bar == std::numeric_limits<T>::lowest()) return {};
  if constexpr (std::is_integral_v<T>) {
    return bar - 1;
  } else {
    return std::nextafter(bar, std::numeric_limits<T>::lowest());
  }
}

// Leaves the best k of `x` at the front of `list`, in order.
template <class T>
absl::Status RankRow(const RunContext& context, const TopK& job, const SearchLoops& loops,
                     const Folder& maximum, const T* x, Rank<T>* list) {
  int32_t positions[kMaxStretch];
  if (const std::optional<T> bar = EarlyBar(job, maximum, x)) {
    const int64_t found = loops.find_above(x, 0, job.length, &*bar, positions);
    for (int64_t i = 0; i < found; ++i) list[i] = RankOf(x[positions[i]], positions[i]);
    return SortHighest(context, std::span(list, found), job.k);
  }
  int64_t seen = job.length < 2 * job.full() ? job.capacity() : job.full();
  RETURN_IF_ERROR(InSteps(context, seen, 1, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) list[i] = RankOf(x[i], static_cast<int32_t>(i));
  }));
  for (size_t size = seen; size > 0;) {
    RETURN_IF_ERROR(SortHighest(context, {list, size}, job.k));
    const T bar = x[PositionOf(list[job.k - 1])];
    if (std::isnan(bar)) break;  // Nothing ranks above an earlier NaN.
    size = job.k;
    while (size < job.full() && seen < job.length) {
      // A stretch as long as all before it brings about k candidates.
      const int64_t end = std::min(seen + std::clamp<int64_t>(seen, 64, kMaxStretch), job.length);
      const int64_t found = loops.find_above(x, seen, end, &bar, positions);
      for (int64_t i = 0; i < found; ++i) list[size++] = RankOf(x[positions[i]], positions[i]);
      seen = end;
      if (seen > kMaxStretch) RETURN_IF_ERROR(context.Checkpoint());
    }
    if (size == job.k) break;
  }
  return absl::OkStatus();
}

template <class R>
absl::Status SortByPosition(const RunContext& context, std::span<R> ranks) {
  for (R& rank : ranks) rank = static_cast<uint32_t>(rank);
  return SortHighest(context, ranks, std::ssize(ranks));
}

template <class T>
absl::Status RunTopK(RunContext& context, const TopK& job) {
  const SearchLoops loops = GetSearchLoops(Extreme::kLargest, kDTypeOf<T>);
  const Folder maximum = GetFolder(Reduction::kMax, kDTypeOf<T>);
  const T* input = context.input(0).data<T>();
  T* values = context.output(0).mutable_data<T>();
  auto* indices = context.output(1).mutable_data<int32_t>();
  return context.ParallelForWithScratch(
      job.rows, job.row_cost(), job.capacity() * sizeof(Rank<T>),
      [&](int64_t begin, int64_t end, std::byte* scratch) {
        auto* list = reinterpret_cast<Rank<T>*>(scratch);
        for (int64_t row = begin; row < end; ++row) {
          const T* x = input + row * job.length;
          const int64_t offset = row * job.k;
          RETURN_IF_ERROR(RankRow(context, job, loops, maximum, x, list));
          if (!job.sorted) RETURN_IF_ERROR(SortByPosition(context, std::span(list, job.k)));
          RETURN_IF_ERROR(InSteps(context, job.k, 3, [=](int64_t first, int64_t last) {
            for (int64_t i = first; i < last; ++i) {
              indices[offset + i] = PositionOf(list[i]);
              values[offset + i] = x[PositionOf(list[i])];
            }
          }));
        }
        return absl::OkStatus();
      });
}

absl::StatusOr<Plan> PlanTopK(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  RETURN_IF_ERROR(CheckRank("x", x, 1, kMaxRank));
  RETURN_IF_ERROR(CheckIndexable("x", x, x.rank() - 1));
  const TopK job = {x.shape.Product(0, x.rank() - 1), x.dim(-1), call.attrs().Int("k"),
                    call.attrs().Bool("sorted")};
  if (job.k > job.length) {
    return InvalidArgument("k must be at most the last size of x %s, got %d", x, job.k);
  }
  Dims dims = x.dims();
  dims.back() = job.k;
  const auto run = VisitOneOf<float, double, int32_t, int64_t>(
      x.dtype, []<class T>(std::type_identity<T>) { return &RunTopK<T>; });
  return Plan{
      .outputs = {{x.dtype, dims}, {DType::kInt32, dims}},
      .cost = static_cast<double>(job.rows) * job.row_cost(),
      .run = [=](RunContext& context) { return run(context, job); },
      .scratch_bytes_per_worker = job.rows == 0 ? 0 : job.capacity() * 2 * ElementBytes(x.dtype),
  };
}

}  // namespace

Kernel TopKKernel() {
  return {
      .name = "TopK",
      .doc =
          "The k largest elements along the last axis, largest first, and their positions. Equal "
          "elements keep their order, and NaN counts as the largest.",
      .inputs = {NumberInput("x", kReals)},
      .outputs = {{"values"}, {.name = "indices", .stored_back = false}},
      .attrs = {{"k", AttrType::kInt, 1, "How many to take.", 0},
                {"sorted", AttrType::kBool, true,
                 "If false, they keep the order that they have in x."}},
      .example = "x=[[1,5,3],[4,2,6]] k=2",
      .plan = PlanTopK,
  };
}

}  // namespace tensord::reduce
