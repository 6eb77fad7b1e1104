// Products of bytes and of bfloat16, on each kind of unit that computes them.

#include <gtest/gtest.h>

#include <bit>
#include <functional>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/linalg/block_product.h"
#include "kernels/linalg/tile_unit.h"
#include "kernels/linalg/units.h"
#include "tests/support/simd_targets.h"

namespace tensord::linalg {
namespace {

int32_t Dot(ByteQuad a, ByteQuad b) {
  const auto left = std::bit_cast<std::array<uint8_t, 4>>(a);
  const auto right = std::bit_cast<std::array<int8_t, 4>>(b);
  return std::inner_product(left.begin(), left.end(), right.begin(), 0);
}

float Dot(BFloat16Pair a, BFloat16Pair b) {
  const auto half = [](BFloat16Pair pair, int shift) {
    return std::bit_cast<float>(static_cast<uint32_t>(pair) >> shift << 16);
  };
  return half(a, 0) * half(b, 0) + half(a, 16) * half(b, 16);
}

void Draw(std::mt19937& random, ByteQuad& lane) { lane = static_cast<ByteQuad>(random()); }

// Small whole numbers, whose sums are exact in any order.
void Draw(std::mt19937& random, BFloat16Pair& lane) {
  const auto number = [&] {
    return std::bit_cast<uint32_t>(static_cast<float>(random() % 31) - 15);
  };
  lane = static_cast<BFloat16Pair>(number() | number() >> 16);
}

// `multiply` must add to y what the plain sums are, and touch nothing beside.
template <class T>
void ExpectPlainSums(const std::function<void(Block<T>)>& multiply) {
  constexpr int64_t kDepth = 3 * kTileSide;
  constexpr int64_t kMost = 3 * kSquareSide;
  std::mt19937 random(1);
  std::vector<T> a(kMost * kDepth);
  std::vector<T> b(kMost * kDepth);
  for (T& lane : a) Draw(random, lane);
  for (T& lane : b) Draw(random, lane);
  const Piece whole = {0, kDepth};
  for (const int64_t rows : {1, 2, 3, 4, 5, 8, 17, 32, 70}) {
    for (const int64_t columns : {1, 16, 23, 64, 81}) {
      std::vector<SumOf<T>> y(kMost * kMost, 1);
      std::vector<SumOf<T>> expected = y;
      for (int64_t i = 0; i < rows * columns * kDepth; ++i) {
        const auto [row, column, k] =
            std::array{i / kDepth / columns, i / kDepth % columns, i % kDepth};
        expected[row * kMost + column] +=
            Dot(a[row * kDepth + k],
                b[(column / kTileSide * kDepth + k) * kTileSide + column % kTileSide]);
      }
      multiply({.rows = rows,
                .columns = columns,
                .a = a.data(),
                .a_stride = kDepth,
                .pieces = {&whole, 1},
                .b = b.data(),
                .panel_stride = kDepth * kTileSide,
                .y = y.data(),
                .y_stride = kMost,
                .accumulate = true});
      ASSERT_EQ(y, expected) << rows << " by " << columns;
    }
  }
}

template <class T>
using NarrowLanesTest = ::testing::Test;
using Lanes = ::testing::Types<ByteQuad, BFloat16Pair>;
TYPED_TEST_SUITE(NarrowLanesTest, Lanes);

TYPED_TEST(NarrowLanesTest, OnVectorsWithoutDotProducts) {
  testing::ForEachSimdTarget([] {
    if (hwy::SupportedTargets() != HWY_AVX3) ExpectPlainSums<TypeParam>(MultiplyBlock<TypeParam>);
  });
}

TYPED_TEST(NarrowLanesTest, OnDotProducts) {
  const Units units = AvailableUnits();
  if (!(std::is_same_v<TypeParam, ByteQuad> ? units.byte_dots : units.bfloat16_dots))
    GTEST_SKIP() << "this CPU has none";
  ExpectPlainSums<TypeParam>(MultiplyBlock<TypeParam>);
}

TYPED_TEST(NarrowLanesTest, OnTiles) {
  if (!AvailableUnits().tiles) GTEST_SKIP() << "this CPU has no AMX";
  ExpectPlainSums<TypeParam>([](Block<TypeParam> block) {
    block.on_tiles = true;
    MultiplyBlock(block);
  });
}

TYPED_TEST(NarrowLanesTest, SquaresCoverABlock) {
  struct {
    static void Multiply(const Square<TypeParam>& square) {
      for (int64_t i = 0; i < kSquareSide * kSquareSide; ++i) {
        square.sums[i] = 0;
        for (int64_t k = 0; k < square.depth; ++k) {
          square.sums[i] += Dot(square.a[i / kSquareSide * square.a_stride + k],
                                square.panels[i / kTileSide % 2][k * kTileSide + i % kTileSide]);
        }
      }
    }
  } const plain_unit = {};
  ExpectPlainSums<TypeParam>([&](const Block<TypeParam>& block) {
    MultiplyBySquares(plain_unit, block, [&](const SumOf<TypeParam>* sums, const Tile& tile) {
      for (int64_t r = 0; r < tile.rows; ++r) {
        for (int64_t c = 0; c < tile.columns; ++c) {
          block.y[(tile.first_row + r) * block.y_stride + tile.first_column + c] +=
              sums[r * kSquareSide + c];
        }
      }
    });
  });
}

}  // namespace
}  // namespace tensord::linalg
