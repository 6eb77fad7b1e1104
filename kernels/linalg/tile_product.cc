#include "kernels/linalg/tile_product.h"

#include <algorithm>
#include <array>
#include <type_traits>

#include "kernels/core/block_allocator.h"
#include "kernels/core/status_macros.h"
#include "kernels/layout/tile_copy.h"
#include "kernels/linalg/block_product.h"
#include "kernels/linalg/packed_matrix.h"
#include "kernels/linalg/row_rounding.h"
#include "kernels/linalg/tile_unit.h"
#include "kernels/linalg/units.h"

namespace tensord::linalg {
namespace {

// Up to this many multiplications a plain loop is done before the others have started.
constexpr double kMaxPlainWork = 64;

// With so few rows or columns, each element is the sum of one pass along both operands.
constexpr int64_t kMaxDotVectors = 3;
constexpr int64_t kDotDepth = 4096;
constexpr int64_t kDotColumns = 256;

// A block of b takes half of a second-level cache.
constexpr int64_t kBlockBytes = 256 << 10;
constexpr int64_t kMaxBlockColumns = 512;

// b is read where it lies if it is this small, or if so few rows use it. It is then read a few of
// its rows at a time, which the CPU prefetches.
constexpr double kSmallBytes = 32 << 10;
constexpr int64_t kMaxStreamingRows = 12;
constexpr int64_t kStreamingDepth = 16;
constexpr int64_t kStreamingColumns = 2048;

// The rows between two calls of `finish` hold about this many elements.
constexpr int64_t kPartElements = 4096;
constexpr int64_t kMaxPartRows = 16 * kStripRows;

template <class T>
void PlainProduct(const Product<T>& p, const Tile& tile) {
  for (int64_t row = tile.first_row; row < tile.first_row + tile.rows; ++row) {
    for (int64_t column = tile.first_column; column < tile.first_column + tile.columns; ++column) {
      SumOf<T>& y = p.y[row * p.y_stride + column];
      SumOf<T> sum = p.accumulate ? y : 0;
      if constexpr (!std::is_enum_v<T>) {
        for (int64_t k = 0; k < p.depth; ++k) sum += p.a.at(row, k) * p.b.at(k, column);
      }
      y = sum;
    }
  }
}

// Whether a matrix's elements follow each other along each of its rows.
template <class T>
bool HasDenseRows(const Matrix<T>& matrix) {
  return !matrix.transposed || matrix.stride == 1;
}

template <class T>
Matrix<T> ByRows(const Matrix<T>& matrix) {
  return {matrix.data, matrix.transposed ? 1 : matrix.stride};
}

template <class T>
void ApplyTo(const Product<T>& p, const Epilogue& epilogue, const Tile& tile) {
  if constexpr (std::is_same_v<T, float>) {
    if (epilogue.does_nothing()) return;
    epilogue.Apply(p.y + tile.first_row * p.y_stride + tile.first_column, p.y_stride, tile, p.y,
                   p.y_stride);
  }
}

}  // namespace

template <class T>
TileMultiplier<T>::TileMultiplier(const Product<T>& p) {
  const bool ordinary = p.packed_b == nullptr && p.scattered_a == nullptr && !std::is_enum_v<T>;
  const bool dense = ordinary && HasDenseRows(p.a) && HasDenseRows(p.b.Transposed());
  const double work = static_cast<double>(p.rows) * p.columns * p.depth;
  if (p.depth == 0 || (ordinary && work <= kMaxPlainWork)) {
    loop_ = Loop::kPlain;
    max_columns_ = kMaxBlockColumns;
    return;
  }
  if (dense && std::min(p.rows, p.columns) <= kMaxDotVectors && p.depth >= kPanelColumns<T>) {
    loop_ = p.columns <= p.rows ? Loop::kDotsOfRows : Loop::kDotsOfColumns;
    depth_step_ = kDotDepth;
    max_columns_ = kDotColumns;
    return;
  }

  constexpr int64_t kBytes = sizeof(T);
  const bool by_rows = p.packed_b == nullptr && !p.b.transposed;
  const bool small = by_rows && static_cast<double>(p.depth) * p.b.stride * kBytes <= kSmallBytes;
  const bool narrow = by_rows && p.b.stride <= 2 * kPanelColumns<T>;
  const bool streams = by_rows && !small && !narrow && p.rows <= kMaxStreamingRows;
  const bool whole_panels = p.columns % kPanelColumns<T> == 0;
  copies_b_ = p.packed_b != nullptr ? p.packed_b->needs_scratch()
                                    : !streams && !((small || narrow) && whole_panels);
  depth_step_ = p.packed_b != nullptr ? p.packed_b->block_depth()
                : streams             ? kStreamingDepth
                                      : BlockDepth(p.depth);
  const int64_t column_bytes = depth_step_ * kBytes;
  if (p.packed_b != nullptr && p.packed_b->is_for_dots()) {
    on_tiles_ = p.rows > kStripRows / 2 && AvailableUnits().tiles;
    rounds_a_ = std::is_same_v<T, float>;
  }
  // Wide blocks round each row less often, and CPUs with these units have large caches.
  const int64_t fitting = (on_tiles_ ? 4 : rounds_a_ ? 2 : 1) * kBlockBytes / column_bytes;
  max_columns_ = std::min(fitting / kPatchColumns<T> * kPatchColumns<T>,
                          streams ? kStreamingColumns : kMaxBlockColumns);
  if (copies_b_ || (streams && !whole_panels)) {
    panel_bytes_ = CeilDiv(std::min(max_columns_, p.columns), kPanelColumns<T>) *
                   (p.packed_b != nullptr ? p.packed_b->panel_stride() * kBytes
                                          : kPanelColumns<T> * column_bytes);
  }
  if (p.a.transposed) row_bytes_ = std::min(p.rows, kMaxPartRows / 2 + 2) * depth_step_ * kBytes;
  if (rounds_a_) {
    row_bytes_ = CeilDiv(std::min(p.rows, kMaxPartRows + 2), kSquareSide) * kSquareSide *
                 depth_step_ * kBytes;
    depth_step_ *= 2;
  }
}

template <class T>
void TileMultiplier<T>::RunDots(const Product<T>& p, const Tile& tile, int64_t k,
                                int64_t depth) const {
  if constexpr (!std::is_enum_v<T>) {
    const Matrix<T> rows = ByRows(p.a).From(tile.first_row, k);
    const Matrix<T> columns = ByRows(p.b.Transposed()).From(tile.first_column, k);
    const bool of_rows = loop_ == Loop::kDotsOfRows;
    T* const y = p.y + tile.first_row * p.y_stride + tile.first_column;
    for (int64_t i = 0; i < (of_rows ? tile.columns : tile.rows); ++i) {
      MultiplyDots<T>({.count = of_rows ? tile.rows : tile.columns,
                       .depth = depth,
                       .rows = of_rows ? rows : columns,
                       .vector = &(of_rows ? columns : rows).at(i, 0),
                       .y = y + (of_rows ? i : i * p.y_stride),
                       .y_step = of_rows ? p.y_stride : 1,
                       .accumulate = p.accumulate || k > 0});
    }
  }
}

template <class T>
template <class Lanes>
void TileMultiplier<T>::RunBlock(const Product<T>& p, const Tile& tile, int64_t k, int64_t depth,
                                 std::byte* scratch, const Epilogue& epilogue,
                                 Finish finish) const {
  constexpr int64_t kBytes = sizeof(T);
  const bool last = k + depth == p.depth;
  Block<Lanes> block = {.columns = tile.columns,
                        .panel_stride = depth_step_ * kPanelColumns<T>,
                        .y_stride = p.y_stride,
                        .accumulate = p.accumulate || k > 0,
                        .on_tiles = on_tiles_};

  // A partial panel that is read in place reaches into the next row, which the last ones lack.
  const bool overreaches =
      tile.columns % kPanelColumns<T> != 0 && k + depth + kPanelColumns<T> / 2 > p.depth;
  if (p.packed_b != nullptr) {
    block.b = reinterpret_cast<const Lanes*>(p.packed_b->Panels(
        p.packed_index, k / depth_step_, tile.first_column, tile.columns, scratch));
    block.panel_stride = p.packed_b->panel_stride();
    if (!copies_b_) {
      block.next = {p.packed_b->StepToNext(k / depth_step_, tile.columns),
                    CeilDiv(kCacheLineBytes, CeilDiv(tile.rows, kStripRows))};
    }
  } else if constexpr (!std::is_enum_v<Lanes>) {
    if (copies_b_ || overreaches) {
      auto* const panels = reinterpret_cast<T*>(scratch);
      PackPanels(p.b.From(k, tile.first_column), depth, tile.columns, depth_step_, panels);
      block.b = panels;
    } else {
      block.b = &p.b.at(k, tile.first_column);
      block.panel_stride = kPanelColumns<T>;
      block.depth_stride = p.b.stride;
    }
  }

  std::array<Piece, 2 * kMaxBlockDepth> all_pieces;
  all_pieces[0] = {p.a.transposed ? 0 : k, depth};
  const std::span<const Piece> pieces =
      std::span(all_pieces)
          .first(p.scattered_a != nullptr ? p.scattered_a->Pieces(k, k + depth, all_pieces.data())
                                          : 1);
  const Piece rounded = {0,
                         on_tiles_ ? CeilDiv(depth, 2 * kTileSide) * kTileSide : CeilDiv(depth, 2)};
  block.pieces = rounds_a_ ? std::span(&rounded, 1) : pieces;

  const int64_t part_rows =
      on_tiles_        ? kMaxPartRows
      : p.a.transposed ? kMaxPartRows / 2
                       : std::clamp<int64_t>(kPartElements / tile.columns / kStripRows * kStripRows,
                                             kStripRows, kMaxPartRows);
  std::array<int64_t, kMaxPartRows + 2> starts;
  auto* const copied_rows = reinterpret_cast<Lanes*>(scratch + panel_bytes_);
  const int64_t end = tile.first_row + tile.rows;
  for (int64_t row = tile.first_row; row < end; row += block.rows) {
    block.rows = end - row <= part_rows + 2 ? end - row : part_rows;
    block.next.first_strip = (row - tile.first_row) / kStripRows;
    block.y = p.y + (p.y_starts != nullptr ? 0 : row * p.y_stride) + tile.first_column;
    if (p.y_starts != nullptr) block.y_starts = p.y_starts + row;
    if (p.scattered_a != nullptr) p.scattered_a->Starts(row, block.rows, starts.data());
    if constexpr (!std::is_same_v<Lanes, T>) {
      for (int64_t i = 0; i < block.rows; ++i) {
        RoundRow(p.a.data + (p.scattered_a != nullptr ? starts[i] : (row + i) * p.a.stride), pieces,
                 rounded.length, copied_rows + i * rounded.length);
      }
      block.a = copied_rows;
      block.a_stride = rounded.length;
    } else if (p.scattered_a != nullptr) {
      block.a = p.a.data;
      block.a_starts = starts.data();
    } else if (p.a.transposed) {
      layout::Copy({.cell_bytes = kBytes,
                    .rows = {block.rows, kBytes, depth * kBytes},
                    .columns = {depth, p.a.stride * kBytes, kBytes}},
                   reinterpret_cast<const std::byte*>(&p.a.at(row, k)), scratch + panel_bytes_);
      block.a = copied_rows;
      block.a_stride = depth;
    } else {
      block.a = &p.a.at(row, 0);
      block.a_stride = p.a.stride;
    }
    if (last && epilogue.is_light()) block.epilogue = epilogue.From(row, tile.first_column);
    MultiplyBlock(block);
    if (!last) continue;
    const Tile part = {row, block.rows, tile.first_column, tile.columns};
    if (!epilogue.is_light()) ApplyTo(p, epilogue, part);
    finish(part);
  }
}

template <class T>
absl::Status TileMultiplier<T>::Run(const Environment& environment, const Product<T>& product,
                                    const Tile& tile, std::byte* scratch, const Epilogue& epilogue,
                                    Finish finish) const {
  using Rounded = std::conditional_t<std::is_same_v<T, float>, BFloat16Pair, T>;
  if (loop_ == Loop::kPlain) PlainProduct(product, tile);
  for (int64_t k = 0; loop_ != Loop::kPlain && k < product.depth; k += depth_step_) {
    if (k > 0) RETURN_IF_ERROR(environment.Checkpoint());
    const int64_t depth = std::min(depth_step_, product.depth - k);
    if (loop_ != Loop::kBlocks) {
      RunDots(product, tile, k, depth);
    } else if (rounds_a_) {
      RunBlock<Rounded>(product, tile, k, depth, scratch, epilogue, finish);
    } else {
      RunBlock<T>(product, tile, k, depth, scratch, epilogue, finish);
    }
  }
  if (loop_ == Loop::kBlocks) return absl::OkStatus();
  ApplyTo(product, epilogue, tile);
  finish(tile);
  return absl::OkStatus();
}

template class TileMultiplier<float>;
template class TileMultiplier<double>;
template class TileMultiplier<uint32_t>;
template class TileMultiplier<uint64_t>;
template class TileMultiplier<Int16Pair>;
template class TileMultiplier<ByteQuad>;

}  // namespace tensord::linalg
