// The inner loops of every matrix product and dense convolution. They run on the calling thread,
// for float, double, uint32_t, uint64_t and the lanes of narrow numbers below. Integers wrap, so
// signed ones are passed as unsigned.

#pragma once

#include <cstdint>
#include <span>

#include "kernels/linalg/epilogue.h"
#include "kernels/linalg/product.h"

namespace tensord::linalg {

// b is read in panels: columns that fill one cache line, for each step in depth.
template <class T>
inline constexpr int64_t kPanelColumns = 64 / sizeof(T);

// The rows that the loops take at once.
inline constexpr int kStripRows = 6;

// The most columns that they take at once. Narrower remainders run slower.
template <class T>
inline constexpr int64_t kPatchColumns = 4 * kPanelColumns<T>;

// The b that is needed next, which is laid out as the present one is. Each strip fetches a share of
// it into the cache, so that the first strip of that block need not wait for memory.
struct NextBlock {
  int64_t offset = 0;       // From the present b.
  int64_t share = 0;        // In bytes of each cache line.
  int64_t first_strip = 0;  // So many have fetched theirs.
};

// A product whose b stays in the cache while the rows of a pass by.
template <class T>
struct Block {
  int64_t rows = 0;
  int64_t columns;

  // Row i is the pieces that start at a + a_starts[i], or else at a + i * a_stride.
  const T* a = nullptr;
  int64_t a_stride = 0;
  const int64_t* a_starts = nullptr;
  std::span<const Piece> pieces = {};

  // Whole panels can be read, even past `columns`.
  const T* b = nullptr;
  int64_t panel_stride;
  int64_t depth_stride = kPanelColumns<T>;
  NextBlock next = {};

  // Row i is at y + y_starts[i], or else at y + i * y_stride.
  SumOf<T>* y = nullptr;
  int64_t y_stride;
  const int64_t* y_starts = nullptr;
  bool accumulate = false;

  // For float sums: a light one, which is applied before they leave the registers.
  Epilogue epilogue = {};

  // See MultiplyBySquares.
  bool on_tiles = false;
};

template <class T>
void MultiplyBlock(const Block<T>& block);

// y[i * y_step] is the product of row i of `rows` with `vector`.
template <class T>
struct Dots {
  int64_t count;
  int64_t depth;
  Matrix<T> rows;  // Not transposed.
  const T* vector;
  T* y;
  int64_t y_step;
  bool accumulate = false;
};

template <class T>
void MultiplyDots(const Dots<T>& dots);

}  // namespace tensord::linalg
