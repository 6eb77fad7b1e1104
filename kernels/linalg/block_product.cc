#include "kernels/linalg/block_product.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

// For each instruction set, from here on.
#include "kernels/core/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::linalg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Lane = std::conditional_t<std::is_enum_v<T>, int32_t, T>;
template <class T>
using Tag = hn::ScalableTag<Lane<T>>;
template <class T>
constexpr int kLanes = hn::MaxLanes(Tag<T>());

// Lanes of Int16Pair may be read through this.
template <class T>
using AnyLane [[gnu::may_alias]] = Lane<T>;

template <class T, class V>
HWY_INLINE V MultiplyAdd(V a, V b, V sum) {
  if constexpr (std::is_floating_point_v<T>) {
    return hn::MulAdd(a, b, sum);
  } else if constexpr (!std::is_enum_v<T>) {
    return hn::Add(hn::Mul(a, b), sum);
  } else {
#if HWY_TARGET == HWY_SCALAR
    const auto half = [](V v, int shift) { return static_cast<int16_t>(hn::GetLane(v) >> shift); };
    return hn::Add(sum, hn::Set(Tag<T>(), half(a, 0) * half(b, 0) + half(a, 16) * half(b, 16)));
#else
    const hn::Repartition<int16_t, Tag<T>> halves;
    V odd = hn::Zero(Tag<T>());
    const V even = hn::ReorderWidenMulAccumulate(Tag<T>(), hn::BitCast(halves, a),
                                                 hn::BitCast(halves, b), odd, odd);
    return hn::Add(sum, hn::RearrangeToOddPlusEven(even, odd));
#endif
  }
}

// The vectors of sums for each row that fit the registers, with room for b and a factor.
constexpr int MaxVectors(int rows) {
  constexpr bool kHas32Registers = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM;
  return kHas32Registers || rows <= 2 ? 4 : 2;
}

// How far down a panel is fetched before it is needed: enough to hide the latency of memory.
constexpr int kStepsAhead = 32;

// kRows rows from `row` on, by kVectors vectors from `column` on, of which the last may be partial.
// `rows` of the kRows are stored.
template <int kRows, int kVectors, class T>
HWY_INLINE void MultiplyPatch(const Block<T>& block, const T* const (&starts)[kRows], int64_t row,
                              int rows, int64_t column) {
  const Tag<T> d;
  constexpr int kPanel = kPanelColumns<T>;
  const auto* b = reinterpret_cast<const AnyLane<T>*>(block.b) +
                  column / kPanel * block.panel_stride + column % kPanel;
  const int64_t panel_stride = block.panel_stride;
  const int64_t depth_stride = block.depth_stride;
  hn::Vec<Tag<T>> sums[kRows][kVectors];
#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);

  for (const Piece piece : block.pieces) {
#pragma GCC unroll 2
    for (int64_t k = piece.offset; k < piece.offset + piece.length; ++k, b += depth_stride) {
      hn::Vec<Tag<T>> right[kVectors];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        const auto* const line = b + v * kLanes<T> / kPanel * panel_stride;
        right[v] = hn::LoadU(d, line + v * kLanes<T> % kPanel);
        if (v * kLanes<T> % kPanel == 0) __builtin_prefetch(line + kStepsAhead * kPanel);
      }
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) {
        const auto left = hn::Set(d, reinterpret_cast<const AnyLane<T>*>(starts[r])[k]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) sums[r][v] = MultiplyAdd<T>(left, right[v], sums[r][v]);
      }
    }
  }

  auto* const first = reinterpret_cast<AnyLane<T>*>(block.y) + column;
  const int64_t y_stride = block.y_stride;
  const int64_t* const y_starts = block.y_starts;
  const int64_t columns = block.columns - column;
  const bool accumulate = block.accumulate;
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    if (r >= rows) break;
    auto* const y = first + (y_starts != nullptr ? y_starts[row + r] : (row + r) * y_stride);
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) {
      auto* const target = y + v * kLanes<T>;
      if (v < kVectors - 1 || columns >= kVectors * kLanes<T>) {
        hn::StoreU(accumulate ? hn::Add(sums[r][v], hn::LoadU(d, target)) : sums[r][v], d, target);
        continue;
      }
      HWY_ALIGN Lane<T> last[kLanes<T>];
      hn::Store(sums[r][v], d, last);
      const int64_t count = std::min<int64_t>(columns - v * kLanes<T>, kLanes<T>);
#pragma GCC unroll 1
      for (int i = 0; i < count; ++i) {
        target[i] = accumulate ? target[i] + last[i] : last[i];
      }
    }
  }
}

// All columns from `column` on, in patches of kVectors and then narrower ones.
template <int kRows, int kVectors, class T>
HWY_NOINLINE void MultiplyStrip(const Block<T>& block, int64_t row, int rows, int64_t column) {
  const T* starts[kRows];
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    const int64_t i = row + std::min(r, rows - 1);
    starts[r] = block.a + (block.a_starts != nullptr ? block.a_starts[i] : i * block.a_stride);
  }
  for (; column + (kVectors - 1) * kLanes<T> < block.columns; column += kVectors * kLanes<T>) {
    MultiplyPatch<kRows, kVectors>(block, starts, row, rows, column);
  }
  if constexpr (kVectors > 1) {
    if (column < block.columns) MultiplyStrip<kRows, kVectors / 2>(block, row, rows, column);
  }
}

template <int kRows, class T>
void MultiplyLastRows(const Block<T>& block, int64_t row, int rows) {
  // Only the types of real models repay a loop for each number of rows.
  constexpr int kFewer = std::is_same_v<Lane<T>, float> || std::is_enum_v<T> ? kRows - 1 : 1;
  if constexpr (kRows > 1) {
    if (rows <= kFewer) return MultiplyLastRows<kFewer>(block, row, rows);
  }
  MultiplyStrip<kRows, MaxVectors(kRows)>(block, row, rows, 0);
}

template <class T>
void MultiplyRows(const Block<T>& block) {
  for (int64_t row = 0; row < block.rows;) {
    // Fewer than four rows cannot keep the units busy, so 7 and 8 are cut into halves.
    const int64_t left = block.rows - row;
    const int rows = left == 7 || left == 8 ? 4 : std::min<int64_t>(left, kStripRows);
    MultiplyLastRows<kStripRows>(block, row, rows);
    row += rows;
  }
}

template <int kRows, class T>
HWY_INLINE void DotRows(const Dots<T>& dots, int64_t row) {
  const Tag<T> d;
  const T* const first = &dots.rows.at(row, 0);
  hn::Vec<Tag<T>> sums[kRows][2];
  for (auto& pair : sums) pair[0] = pair[1] = hn::Zero(d);
  int64_t k = 0;
  for (; k + 2 * kLanes<T> <= dots.depth; k += 2 * kLanes<T>) {
#pragma GCC unroll 8
    for (int i = 0; i < 2 * kRows; ++i) {
      const int64_t at = k + i % 2 * kLanes<T>;
      sums[i / 2][i % 2] = MultiplyAdd<T>(hn::LoadU(d, first + i / 2 * dots.rows.stride + at),
                                          hn::LoadU(d, dots.vector + at), sums[i / 2][i % 2]);
    }
  }
#pragma GCC unroll 4
  for (int r = 0; r < kRows; ++r) {
    T sum = hn::GetLane(hn::SumOfLanes(d, hn::Add(sums[r][0], sums[r][1])));
    for (int64_t i = k; i < dots.depth; ++i)
      sum += first[r * dots.rows.stride + i] * dots.vector[i];
    T& y = dots.y[(row + r) * dots.y_step];
    y = dots.accumulate ? y + sum : sum;
  }
}

template <class T>
void DotAll(const Dots<T>& dots) {
  int64_t row = 0;
  for (; row + 4 <= dots.count; row += 4) DotRows<4>(dots, row);
  for (; row < dots.count; ++row) DotRows<1>(dots, row);
}

}  // namespace
}  // namespace tensord::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linalg {

template <class T>
void MultiplyBlock(const Block<T>& block) {
  TENSORD_DISPATCH(MultiplyRows<T>)(block);
}

template <class T>
void MultiplyDots(const Dots<T>& dots) {
  TENSORD_DISPATCH(DotAll<T>)(dots);
}

template void MultiplyBlock(const Block<float>&);
template void MultiplyBlock(const Block<double>&);
template void MultiplyBlock(const Block<uint32_t>&);
template void MultiplyBlock(const Block<uint64_t>&);
template void MultiplyBlock(const Block<Int16Pair>&);
template void MultiplyDots(const Dots<float>&);
template void MultiplyDots(const Dots<double>&);
template void MultiplyDots(const Dots<uint32_t>&);
template void MultiplyDots(const Dots<uint64_t>&);

}  // namespace tensord::linalg
#endif
