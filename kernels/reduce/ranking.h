// Orders elements by value, and equal ones by position, as plain unsigned integers.

#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <type_traits>

#include "kernels/core/run_context.h"

namespace tensord::reduce {

template <class T>
using Rank = std::conditional_t<sizeof(T) == 4, uint64_t, __uint128_t>;

// Greater for a greater value, and then for an earlier position. NaN is above every number, and the
// two zeros are equal.
template <class T>
Rank<T> RankOf(T value, int32_t position) {
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr int kSignShift = std::numeric_limits<Bits>::digits - 1;
  Bits key = std::bit_cast<Bits>(value + T{0}) ^ (Bits{1} << kSignShift);
  if constexpr (std::is_floating_point_v<T>) {
    key ^= ((key >> kSignShift) - 1) >> 1;  // A larger negative magnitude comes lower.
    key |= Bits{0} - static_cast<Bits>(std::isnan(value));
  }
  return static_cast<Rank<T>>(key) << 32 | ~static_cast<uint32_t>(position);
}

template <class R>
int32_t PositionOf(R rank) {
  return static_cast<int32_t>(~static_cast<uint32_t>(rank));
}

// The value's part of a rank.
template <class R>
R KeyOf(R rank) {
  return rank >> 32;
}

// Moves the `count` highest of `ranks` to the front, highest first; the rest follow in any order.
// Requires that the ranks are distinct.
absl::Status SortHighest(const RunContext& context, std::span<uint64_t> ranks, int64_t count);
absl::Status SortHighest(const RunContext& context, std::span<__uint128_t> ranks, int64_t count);

}  // namespace tensord::reduce
