#include "kernels/linalg/tile_unit.h"

#include <type_traits>

#ifdef __x86_64__
#include <immintrin.h>

#define TENSORD_WITH_TILES [[gnu::target("amx-tile,amx-int8,amx-bf16")]]

namespace tensord::linalg {
namespace {

constexpr int64_t kLaneBytes = 4;
constexpr int64_t kRowBytes = kTileSide * kLaneBytes;

// The operand of LDTILECFG.
struct alignas(64) Shapes {
  uint8_t palette = 1;
  std::array<uint8_t, 15> reserved = {};
  std::array<uint16_t, 16> row_bytes = {kRowBytes, kRowBytes, kRowBytes, kRowBytes,
                                        kRowBytes, kRowBytes, kRowBytes, kRowBytes};
  std::array<uint8_t, 16> rows = {kTileSide, kTileSide, kTileSide, kTileSide,
                                  kTileSide, kTileSide, kTileSide, kTileSide};
};
static_assert(sizeof(Shapes) == 64);

// GCC's intrinsics for tiles do not tell it which memory they touch.
void OrderMemory() { asm volatile("" ::: "memory"); }

// Tiles 0 to 3 hold the sums, 4 and 5 the rows of a, and 6 and 7 the panels.
template <class T>
TENSORD_WITH_TILES void MultiplySquare(const Square<T>& square) {
  const auto [a, a_stride, panels, depth, sums] = square;
  OrderMemory();
  _tile_zero(0);
  _tile_zero(1);
  _tile_zero(2);
  _tile_zero(3);
  for (int64_t k = 0; k < depth; k += kTileSide) {
    _tile_loadd(4, a + k, a_stride * kLaneBytes);
    _tile_loadd(6, panels[0] + k * kTileSide, kRowBytes);
    _tile_loadd(7, panels[1] + k * kTileSide, kRowBytes);
    _tile_loadd(5, a + kTileSide * a_stride + k, a_stride * kLaneBytes);
    if constexpr (std::is_same_v<T, ByteQuad>) {
      _tile_dpbusd(0, 4, 6);
      _tile_dpbusd(1, 4, 7);
      _tile_dpbusd(2, 5, 6);
      _tile_dpbusd(3, 5, 7);
    } else {
      _tile_dpbf16ps(0, 4, 6);
      _tile_dpbf16ps(1, 4, 7);
      _tile_dpbf16ps(2, 5, 6);
      _tile_dpbf16ps(3, 5, 7);
    }
  }
  _tile_stored(0, sums, 2 * kRowBytes);
  _tile_stored(1, sums + kTileSide, 2 * kRowBytes);
  _tile_stored(2, sums + kTileSide * kSquareSide, 2 * kRowBytes);
  _tile_stored(3, sums + kTileSide * kSquareSide + kTileSide, 2 * kRowBytes);
  OrderMemory();
}

TENSORD_WITH_TILES void ShapeTiles() {
  static constexpr Shapes kShapes;
  asm volatile("ldtilecfg %0" : : "m"(kShapes));
}

TENSORD_WITH_TILES void ReleaseTiles() { _tile_release(); }

}  // namespace

TileUnit::TileUnit() { ShapeTiles(); }
TileUnit::~TileUnit() { ReleaseTiles(); }
void TileUnit::Multiply(const Square<ByteQuad>& square) { MultiplySquare(square); }
void TileUnit::Multiply(const Square<BFloat16Pair>& square) { MultiplySquare(square); }

}  // namespace tensord::linalg
#endif
