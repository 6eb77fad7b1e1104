#include "kernels/index/segment_sum.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <numeric>
#include <type_traits>

#include "kernels/core/status_macros.h"
#include "kernels/index/add_rows.h"

namespace tensord::index {
namespace {

// Rows of this many numbers are worth sorting by segment, so that segments are summed in parallel.
constexpr int64_t kWideRow = 16;

// How many columns and rows are summed at a time.
constexpr int64_t kColumnBlock = 512;
constexpr int64_t kRowsAtOnce = 16;

// How far ahead rows are prefetched.
constexpr int64_t kRowsAhead = 32;

constexpr Nanoseconds kCostPerAddition = 0.4;

// Unsigned, so that integers wrap.
template <class T>
using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;

// A complex number is summed as two floats.
int64_t CountNumbers(const TensorSpec& spec) {
  return SaturatingMul(spec.num_elements(), spec.dtype == DType::kComplex64 ? 2 : 1);
}

template <class Visitor>
absl::Status VisitNumberType(DType dtype, Visitor visit) {
  return VisitOneOf<float, double, int32_t, int64_t>(
      dtype == DType::kComplex64 ? DType::kFloat32 : dtype, visit);
}

template <class T>
T Mean(Sum<T> sum, int64_t count) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<int64_t>(sum) / count);
  } else {
    return static_cast<T>(sum / static_cast<double>(count));
  }
}

// Combines `columns` numbers from each of the first `count` member rows, which are `width` apart.
template <class T>
absl::Status CombineBlock(const RunContext& context, const T* x, int64_t width, Indices members,
                          int64_t count, int64_t columns, Combine combine, T* y) {
  std::array<Sum<T>, kColumnBlock> sums;
  std::fill_n(sums.begin(), columns, 0);
  for (int64_t first = 0; first < count; first += kRowsAtOnce) {
    if (first > 0) RETURN_IF_ERROR(context.Checkpoint());
    const Indices some = members.subspan(first, std::min(kRowsAtOnce, count - first));
    if constexpr (std::is_same_v<T, float>) {
      const Indices later = members.subspan(std::min(first + kRowsAhead, std::ssize(members)));
      AddFloatRows(x, width, some, later.first(std::min(some.size(), later.size())), columns,
                   sums.data());
    } else {
      for (const int64_t row : some) {
        for (int64_t i = 0; i < columns; ++i) sums[i] += static_cast<Sum<T>>(x[row * width + i]);
      }
    }
  }
  if (combine == Combine::kMean && count > 0) {
    for (int64_t column = 0; column < columns; ++column) y[column] = Mean<T>(sums[column], count);
  } else {
    for (int64_t column = 0; column < columns; ++column) y[column] = static_cast<T>(sums[column]);
  }
  return absl::OkStatus();
}

template <class T>
absl::Status SumNarrowRows(const RunContext& context, const T* x, Indices ids, int64_t segments,
                           int64_t width, T* y) {
  ASSIGN_OR_RETURN(const BufferPtr scratch, context.Scratch(segments * width * sizeof(Sum<T>)));
  auto* sums = scratch->as<Sum<T>>();
  RETURN_IF_ERROR(context.Zero(sums, scratch->size()));
  const Nanoseconds cost = kCostPerLookup + kCostPerAddition * static_cast<double>(width);
  RETURN_IF_ERROR(context.SerialFor(std::ssize(ids), cost, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t id = ids[i];
      if (!InRange(id, segments)) continue;
      if (width == 1) {
        sums[id] += x != nullptr ? static_cast<Sum<T>>(x[i]) : 1;
        continue;
      }
      for (int64_t column = 0; column < width; ++column) {
        sums[id * width + column] += static_cast<Sum<T>>(x[i * width + column]);
      }
    }
  }));
  return context.ParallelFor(segments * width, kCostPerAddition, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) y[i] = static_cast<T>(sums[i]);
  });
}

absl::Status SumWideRows(const RunContext& context, const Tensor& x, Indices ids, int64_t segments,
                         Tensor& y) {
  ASSIGN_OR_RETURN(const Tensor splits, SegmentSplits(context, ids, segments));
  ASSIGN_OR_RETURN(Tensor members, context.Temporary({DType::kInt64, {std::ssize(ids)}}));
  auto* places = members.mutable_data<int64_t>();
  RETURN_IF_ERROR(ForEachPlace(context, ids, splits.values<int64_t>(),
                               [=](int64_t i, int64_t place) { places[place] = i; }));
  return CombineSegments(context, x, splits.values<int64_t>(),
                         Indices(places, splits.values<int64_t>().back()), Combine::kSum, y);
}

}  // namespace

absl::StatusOr<Tensor> SegmentSplits(const RunContext& context, Indices ids, int64_t segments) {
  ASSIGN_OR_RETURN(Tensor result, context.Temporary({DType::kInt64, {SaturatingAdd(segments, 1)}}));
  auto* splits = result.mutable_data<int64_t>();
  RETURN_IF_ERROR(context.Zero(splits, result.bytes()));
  RETURN_IF_ERROR(
      context.SerialFor(std::ssize(ids), kCostPerLookup, [=](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          if (InRange(ids[i], segments)) ++splits[ids[i] + 1];
        }
      }));
  RETURN_IF_ERROR(context.SerialFor(segments, kCostPerIndex, [=](int64_t begin, int64_t end) {
    std::partial_sum(splits + begin, splits + end + 1, splits + begin);
  }));
  return result;
}

absl::Status CombineSegments(const RunContext& context, const Tensor& x, Indices splits,
                             Indices members, Combine combine, Tensor& y) {
  const int64_t segments = std::ssize(splits) - 1;
  const int64_t width = CountNumbers(y.spec()) / segments;
  const int64_t blocks = CeilDiv(width, kColumnBlock);
  const double rows = 1 + static_cast<double>(members.size()) / static_cast<double>(segments);
  const Nanoseconds cost =
      rows *
      (kCostPerLookup + kCostPerAddition * static_cast<double>(std::min(width, kColumnBlock)));
  return VisitNumberType(y.dtype(), [&]<class T>(std::type_identity<T>) {
    return context.ParallelFor(segments * blocks, cost, [&](int64_t begin, int64_t end) {
      int64_t segment = begin / blocks;
      int64_t first = begin % blocks * kColumnBlock;
      for (int64_t item = begin; item < end; ++item) {
        const int64_t count = splits[segment + 1] - splits[segment];
        RETURN_IF_ERROR(CombineBlock(context, x.data<T>() + (count == 0 ? 0 : first), width,
                                     members.subspan(splits[segment]), count,
                                     std::min(kColumnBlock, width - first), combine,
                                     y.mutable_data<T>() + segment * width + first));
        first += kColumnBlock;
        if (first >= width) {
          first = 0;
          ++segment;
        }
      }
      return absl::OkStatus();
    });
  });
}

absl::Status SumById(const RunContext& context, const Tensor* x, Indices ids, int64_t segments,
                     Tensor& y) {
  if (y.num_elements() == 0) return absl::OkStatus();
  const int64_t width = CountNumbers(y.spec()) / segments;
  if (width >= kWideRow) return SumWideRows(context, *x, ids, segments, y);
  return VisitNumberType(y.dtype(), [&]<class T>(std::type_identity<T>) {
    return SumNarrowRows(context, x != nullptr ? x->data<T>() : nullptr, ids, segments, width,
                         y.mutable_data<T>());
  });
}

int64_t SumByIdScratchBytes(int64_t count, int64_t segments, const TensorSpec& y) {
  const int64_t numbers = CountNumbers(y);
  if (numbers <= 0) return 0;
  const int64_t words = numbers / segments < kWideRow
                            ? numbers
                            : SaturatingAdd(count, SaturatingAdd(SaturatingMul(segments, 2), 1));
  return SaturatingMul(words, sizeof(int64_t));
}

}  // namespace tensord::index
