#include "kernels/linalg/block_product.h"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "kernels/core/block_allocator.h"
#include "kernels/linalg/tile_unit.h"

// For each instruction set, from here on.
#include "kernels/core/simd.h"
//
#include "kernels/elementwise/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::linalg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

template <class T>
using Lane = SumOf<T>;
template <class T>
using Tag = hn::ScalableTag<Lane<T>>;
template <class T>
constexpr int kLanes = hn::MaxLanes(Tag<T>());

// Lanes of narrow numbers may be read through this.
template <class T>
using AnyLane [[gnu::may_alias]] = Lane<T>;

using Integers = hn::Vec<Tag<ByteQuad>>;
using Floats = hn::Vec<Tag<float>>;

// Adds (a0 + b1)(a1 + b0), in each half of a lane.
HWY_INLINE Integers AddCrossedPairs(Integers a0, Integers a1, Integers b0, Integers b1,
                                    Integers sum) {
  const Tag<Int16Pair> d;
#if HWY_TARGET == HWY_SCALAR
  const auto product = [&](int shift) {
    const auto half = [&](Integers v) { return static_cast<int16_t>(hn::GetLane(v) >> shift); };
    return (half(a0) + half(b1)) * (half(a1) + half(b0));
  };
  return hn::Add(sum, hn::Set(d, product(0) + product(16)));
#else
  const hn::Repartition<int16_t, decltype(d)> halves;
  const auto add = [&](Integers a, Integers b)
                       HWY_ATTR { return hn::Add(hn::BitCast(halves, a), hn::BitCast(halves, b)); };
  Integers odd = hn::Zero(d);
  const Integers even = hn::ReorderWidenMulAccumulate(d, add(a0, b1), add(a1, b0), odd, odd);
  return hn::Add(sum, hn::RearrangeToOddPlusEven(even, odd));
#endif
}

// Highway 1.0 has neither instruction. Where there are no Units for them, only tests ask for these
// lanes, and get what the instruction means.
#if HWY_TARGET == HWY_AVX3
HWY_INLINE Integers AddQuads(Integers a, Integers b, Integers sum) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
}

HWY_INLINE Floats AddBFloat16s(Floats a, Floats b, Floats sum) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sum.raw) : "v"(a.raw), "v"(b.raw));
  return sum;
}
#else
HWY_NOINLINE Integers AddQuads(Integers a, Integers b, Integers sum) {
  for (int shift = 0; shift < 32; shift += 8) {
    const Integers left = hn::And(hn::ShiftRightSame(a, shift), hn::Set(Tag<ByteQuad>(), 0xFF));
    sum = hn::Add(sum, hn::Mul(left, hn::ShiftRight<24>(hn::ShiftLeftSame(b, 24 - shift))));
  }
  return sum;
}

HWY_NOINLINE Floats AddBFloat16s(Floats a, Floats b, Floats sum) {
  const Tag<float> d;
  const hn::RebindToUnsigned<decltype(d)> bits;
  for (const int shift : {0, 16}) {
    const auto half = [&](Floats pairs) HWY_ATTR {
      return hn::BitCast(d, hn::And(hn::ShiftLeftSame(hn::BitCast(bits, pairs), shift),
                                    hn::Set(bits, 0xFFFF0000)));
    };
    sum = hn::MulAdd(half(a), half(b), sum);
  }
  return sum;
}
#endif

template <class T, class V>
HWY_INLINE V MultiplyAdd(V a, V b, V sum) {
  if constexpr (std::is_same_v<T, ByteQuad>) {
    return AddQuads(a, b, sum);
  } else if constexpr (std::is_same_v<T, BFloat16Pair>) {
    return AddBFloat16s(a, b, sum);
  } else if constexpr (std::is_floating_point_v<T>) {
    return hn::MulAdd(a, b, sum);
  } else {
    return hn::Add(hn::Mul(a, b), sum);
  }
}

template <class T>
HWY_INLINE Lane<T>* RowOf(const Block<T>& block, int64_t row) {
  return block.y + (block.y_starts != nullptr ? block.y_starts[row] : row * block.y_stride);
}

// Finishes and stores the whole vectors of kRows rows from `row` and `column` on.
template <int kRows, int kVectors, class D, class T>
HWY_INLINE void Store(D d, const Block<T>& block, hn::Vec<D> (&sums)[kRows][kVectors],
                      Lane<T>* const (&targets)[kRows], int64_t row, int64_t column) {
  constexpr int kStep = hn::MaxLanes(D());
  const auto update = [&](const auto& change) HWY_ATTR {
#pragma GCC unroll 32
    for (int i = 0; i < kRows * kVectors; ++i)
      change(sums[i / kVectors][i % kVectors], i / kVectors, column + i % kVectors * kStep);
  };
  if (block.accumulate)
    update([&](auto& sum, int r, int64_t at)
               HWY_ATTR { sum = hn::Add(sum, hn::LoadU(d, targets[r] + at)); });
  if constexpr (std::is_same_v<Lane<T>, float>) {
    namespace ops = elementwise::HWY_NAMESPACE;
    for (const Epilogue::Operand* operand : {&block.epilogue.bias, &block.epilogue.residual}) {
      if (operand->data == nullptr) continue;
      const int64_t stride = operand->stride;
      const float* const first = operand->data + row * stride;
      update([&](auto& sum, int r, int64_t at)
                 HWY_ATTR { sum = hn::Add(sum, hn::LoadU(d, first + r * stride + at)); });
    }
    if (block.epilogue.activation == Activation::kRelu) {
      update([&](auto& sum, int, int64_t) HWY_ATTR { sum = ops::Relu::Vector(d, sum); });
    } else if (block.epilogue.activation == Activation::kRelu6) {
      update([&](auto& sum, int, int64_t) HWY_ATTR { sum = ops::Relu6::Vector(d, sum); });
    }
  }
  update([&](auto& sum, int r, int64_t at) HWY_ATTR { hn::StoreU(sum, d, targets[r] + at); });
}

// As Store, for any tile whose sums are in memory: with vectors of kWidth, and then narrower ones.
template <class T, int kWidth = kLanes<T>>
HWY_NOINLINE HWY_FLATTEN void StoreTile(const Block<T>& block, const Lane<T>* sums, int64_t stride,
                                        Tile tile) {
  const hn::CappedTag<Lane<T>, kWidth> d;
  const int64_t whole = tile.columns / kWidth * kWidth;
  for (int64_t r = 0; r < tile.rows && whole > 0; ++r) {
    Lane<T>* const target[] = {RowOf(block, tile.first_row + r)};
    for (int64_t c = 0; c < whole; c += kWidth) {
      hn::Vec<decltype(d)> one[1][1] = {{hn::LoadU(d, sums + r * stride + c)}};
      Store(d, block, one, target, tile.first_row + r, tile.first_column + c);
    }
  }
  if constexpr (kWidth > 1) {
    if (whole == tile.columns) return;
    StoreTile<T, (kWidth > 4 ? kWidth / 2 : 1)>(
        block, sums + whole, stride,
        {tile.first_row, tile.rows, tile.first_column + whole, tile.columns - whole});
  }
}

// The vectors of sums for each row that fit the registers, with room for b and a factor.
constexpr int MaxVectors(int rows) {
  constexpr bool kHas32Registers = HWY_TARGET <= HWY_AVX3 || HWY_ARCH_ARM;
  // One row is bound by reading b, which goes fastest as four panels at a time.
  if (rows == 1 && HWY_TARGET == HWY_AVX2) return 8;
  return kHas32Registers || rows <= 2 ? 4 : 2;
}

// How far down a panel is fetched before it is needed: enough to hide the latency of memory.
// With one or two rows that only gets in the way of the CPU's own prefetching.
constexpr int kStepsAhead = 32;

// kRows rows from `row` on, by kVectors vectors from `column` on, of which the last may be partial.
// `rows` of the kRows are stored.
template <int kRows, int kVectors, class T>
HWY_INLINE void MultiplyPatch(const Block<T>& block, const T* const (&starts)[kRows],
                              Lane<T>* const (&targets)[kRows], int64_t row, int rows,
                              int64_t column) {
  const Tag<T> d;
  constexpr int kPanel = kPanelColumns<T>;
  const auto* b = reinterpret_cast<const AnyLane<T>*>(block.b) +
                  column / kPanel * block.panel_stride + column % kPanel;
  const int64_t panel_stride = block.panel_stride;
  const int64_t depth_stride = block.depth_stride;
  const int64_t next_step =
      std::min<int64_t>(block.next.share * kVectors * kLanes<T> / kPanel, kCacheLineBytes);
  const char* next =
      reinterpret_cast<const char*>(b + block.next.offset) +
      (block.next.first_strip + row / kStripRows) * next_step * (panel_stride / kPanel);
  hn::Vec<Tag<T>> sums[kRows][kVectors];
#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i) sums[i / kVectors][i % kVectors] = hn::Zero(d);

  constexpr int kSteps = std::is_same_v<T, Int16Pair> ? 2 : 1;
  for (const Piece piece : block.pieces) {
#pragma GCC unroll 2
    for (int64_t k = piece.offset; k < piece.offset + piece.length; k += kSteps) {
      hn::Vec<Tag<T>> right[kSteps][kVectors];
#pragma GCC unroll 2
      for (int step = 0; step < kSteps; ++step, b += depth_stride, next += next_step) {
        if (kRows > 2) __builtin_prefetch(next, /*rw=*/0, /*locality=*/2);
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v) {
          const auto* const line = b + v * kLanes<T> / kPanel * panel_stride;
          right[step][v] = hn::LoadU(d, line + v * kLanes<T> % kPanel);
          if (kRows > 2 && v * kLanes<T> % kPanel == 0)
            __builtin_prefetch(line + kStepsAhead * kPanel);
        }
      }
#pragma GCC unroll 6
      for (int r = 0; r < kRows; ++r) {
        const auto* const left = reinterpret_cast<const AnyLane<T>*>(starts[r]) + k;
#pragma GCC unroll 8
        for (int v = 0; v < kVectors; ++v) {
          if constexpr (kSteps == 2) {
            sums[r][v] = AddCrossedPairs(hn::Set(d, left[0]), hn::Set(d, left[1]), right[0][v],
                                         right[1][v], sums[r][v]);
          } else {
            sums[r][v] = MultiplyAdd<T>(hn::Set(d, *left), right[0][v], sums[r][v]);
          }
        }
      }
    }
  }

  const int64_t columns = block.columns - column;
  if (rows == kRows && columns >= kVectors * kLanes<T>)
    return Store(d, block, sums, targets, row, column);
  HWY_ALIGN Lane<T> spilled[kRows * kVectors * kLanes<T>];
#pragma GCC unroll 32
  for (int i = 0; i < kRows * kVectors; ++i)
    hn::Store(sums[i / kVectors][i % kVectors], d, spilled + i * kLanes<T>);
  StoreTile(block, spilled, kVectors * kLanes<T>,
            {row, rows, column, std::min<int64_t>(columns, kVectors * kLanes<T>)});
}

// All columns from `column` on, in patches of kVectors and then narrower ones.
template <int kRows, int kVectors, class T>
HWY_NOINLINE HWY_FLATTEN void MultiplyStrip(const Block<T>& block, int64_t row, int rows,
                                            int64_t column) {
  const T* starts[kRows];
  Lane<T>* targets[kRows];
#pragma GCC unroll 6
  for (int r = 0; r < kRows; ++r) {
    const int64_t i = row + std::min(r, rows - 1);
    starts[r] = block.a + (block.a_starts != nullptr ? block.a_starts[i] : i * block.a_stride);
    targets[r] = RowOf(block, i);
  }
  for (; column + (kVectors - 1) * kLanes<T> < block.columns; column += kVectors * kLanes<T>) {
    MultiplyPatch<kRows, kVectors>(block, starts, targets, row, rows, column);
  }
  if constexpr (kVectors > 1) {
    if (column < block.columns) MultiplyStrip<kRows, kVectors / 2>(block, row, rows, column);
  }
}

template <int kRows, class T>
void MultiplyLastRows(const Block<T>& block, int64_t row, int rows) {
  // Only the types of real models repay a loop for each number of rows.
  constexpr bool kIsNative = std::is_same_v<T, float> || std::is_same_v<T, Int16Pair> ||
                             (std::is_enum_v<T> && HWY_TARGET == HWY_AVX3);
  constexpr int kFewer = kIsNative ? kRows - 1 : 1;
  if constexpr (kRows > 1) {
    if (rows <= kFewer) return MultiplyLastRows<kFewer>(block, row, rows);
  }
  MultiplyStrip<kRows, MaxVectors(kRows)>(block, row, rows, 0);
}

template <class T>
void MultiplyRows(const Block<T>& block) {
  if constexpr (HWY_TARGET == HWY_AVX3 &&
                (std::is_same_v<T, ByteQuad> || std::is_same_v<T, BFloat16Pair>)) {
    if (block.on_tiles) {
      return MultiplyBySquares(TileUnit(), block, [&](const Lane<T>* sums, const Tile& tile) {
        StoreTile(block, sums, kSquareSide, tile);
      });
    }
  }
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
template void MultiplyBlock(const Block<ByteQuad>&);
template void MultiplyBlock(const Block<BFloat16Pair>&);
template void MultiplyDots(const Dots<float>&);
template void MultiplyDots(const Dots<double>&);
template void MultiplyDots(const Dots<uint32_t>&);
template void MultiplyDots(const Dots<uint64_t>&);

}  // namespace tensord::linalg
#endif
