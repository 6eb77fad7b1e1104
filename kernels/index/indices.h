// Checks on indices that come from a caller's data, and ways to read and write them.
//
// Each `name` is the argument's. Errors give the flat position of the first wrong index.

#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/core/arguments.h"
#include "kernels/core/run_context.h"
#include "kernels/core/tensor.h"

namespace tensord::index {

using Indices = std::span<const int64_t>;

// Looking at one index, and following it to a place that may not be in the cache.
inline constexpr Nanoseconds kCostPerIndex = 1;
inline constexpr Nanoseconds kCostPerLookup = 3;

constexpr bool InRange(int64_t index, int64_t limit) {
  return static_cast<uint64_t>(index) < static_cast<uint64_t>(limit);
}

absl::Status OutOfRange(std::string_view name, int64_t position, int64_t index, int64_t limit);

// Each is in [0, limit).
template <class Index>
absl::Status CheckIndices(const RunContext& context, std::string_view name,
                          std::span<const Index> indices, int64_t limit) {
  return context.ParallelFor(std::ssize(indices), kCostPerIndex, [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (!InRange(indices[i], limit)) return OutOfRange(name, i, indices[i], limit);
    }
    return absl::OkStatus();
  });
}

// `coordinates` is a matrix with one column for each limit, and each is in [0, limit).
absl::Status CheckCoordinates(const RunContext& context, std::string_view name, Indices coordinates,
                              Indices limits);

// Checks `count` rows of int64 coordinates, and gives their row-major positions in a box of
// `limits`, whose product must not overflow.
absl::StatusOr<Tensor> FlattenCoordinates(const RunContext& context, std::string_view name,
                                          const Tensor& coordinates, int64_t count, Indices limits);

// What FlattenCoordinates takes from the context, for rows of `depth` coordinates.
constexpr int64_t FlattenScratchBytes(int64_t count, int64_t depth) {
  return depth == 1 ? 0 : count * int64_t{sizeof(int64_t)};
}

// None is negative, or below the one before it.
absl::Status CheckSorted(const RunContext& context, std::string_view name, Indices indices);

// `splits` is sorted, not empty, and within [0, limit]. Row `i` is [splits[i], splits[i + 1]).
absl::Status CheckSplits(const RunContext& context, std::string_view name, Indices splits,
                         int64_t limit);

// An input of indices that, unlike an IndexInput, is not converted: the outputs follow its dtype,
// or the conversion would cost too much.
inline Input TypedIndexInput(std::string_view name, Arity arity = Arity::kRequired) {
  return {name, kIndexTypes, Role::kData, arity, ValuesMatter::kAlways};
}

inline absl::StatusOr<Tensor> AsInt64(const RunContext& context, const Tensor& indices) {
  return Convert(context.environment(), indices, DType::kInt64);
}

// Whether int32 or int64 can hold `value`, which is `what`: "the number of tokens".
absl::Status CheckFits(std::string_view what, int64_t value, DType dtype);

// Writes the elements of a tensor that is int32 or int64.
class IndexWriter {
 public:
  explicit IndexWriter(Tensor& tensor)
      : data_(tensor.mutable_data()), wide_(tensor.dtype() == DType::kInt64) {}

  void Set(int64_t position, int64_t value) const {
    if (wide_) {
      static_cast<int64_t*>(data_)[position] = value;
    } else {
      static_cast<int32_t*>(data_)[position] = static_cast<int32_t>(value);
    }
  }

 private:
  void* data_;
  bool wide_;
};

}  // namespace tensord::index
