// Products on AMX's tiles.

#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "kernels/linalg/block_product.h"

namespace tensord::linalg {

// A tile has this many rows of as many 32-bit lanes.
inline constexpr int64_t kTileSide = 16;

// The sums of two tiles of rows by two panels.
inline constexpr int64_t kSquareSide = 2 * kTileSide;

template <class T>
struct Square {
  const T* a;  // kSquareSide rows.
  int64_t a_stride;
  std::array<const T*, 2> panels;
  int64_t depth;   // A multiple of kTileSide.
  SumOf<T>* sums;  // kSquareSide by kSquareSide.
};

// Holds the calling thread's tiles. Requires Units::tiles.
class TileUnit {
 public:
  TileUnit();
  TileUnit(const TileUnit&) = delete;
  TileUnit& operator=(const TileUnit&) = delete;
  ~TileUnit();

  static void Multiply(const Square<ByteQuad>& square);
  static void Multiply(const Square<BFloat16Pair>& square);
};

// Cuts a block into squares, and calls `store(sums, tile)` with the part of each that is inside it.
// Requires one piece, and that rows of a can be read up to the end of the last square.
template <class T>
void MultiplyBySquares(const auto& unit, const Block<T>& block, const auto& store) {
  alignas(64) std::array<SumOf<T>, kSquareSide * kSquareSide> sums;
  const auto [offset, depth] = block.pieces[0];
  for (int64_t row = 0; row < block.rows; row += kSquareSide) {
    for (int64_t column = 0; column < block.columns; column += kSquareSide) {
      const Tile tile = {row, std::min(kSquareSide, block.rows - row), column,
                         std::min(kSquareSide, block.columns - column)};
      const T* const panel = block.b + column / kTileSide * block.panel_stride;
      unit.Multiply(
          Square<T>{block.a + row * block.a_stride + offset,
                    block.a_stride,
                    {panel, tile.columns > kTileSide ? panel + block.panel_stride : panel},
                    depth,
                    sums.data()});
      store(sums.data(), tile);
    }
  }
}

}  // namespace tensord::linalg
