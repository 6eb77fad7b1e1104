// One matrix product, as plain pointers and sizes.

#pragma once

#include <cstdint>

namespace tensord::linalg {

// A matrix stored by rows, or by columns if `transposed`, which lie `stride` elements apart.
template <class T>
struct Matrix {
  // The part whose first element is at `row` and `column`.
  Matrix From(int64_t row, int64_t column) const { return {&at(row, column), stride, transposed}; }

  const T& at(int64_t row, int64_t column) const {
    return data[transposed ? column * stride + row : row * stride + column];
  }

  const T* data;
  int64_t stride;
  bool transposed = false;
};

// y[rows, columns] = a[rows, depth] b[depth, columns].
template <class T>
struct Product {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrix<T> a;
  Matrix<T> b;
  T* y;
  int64_t y_stride;
  bool accumulate = false;  // Adds to y instead.
};

// A rectangle of a matrix.
struct Tile {
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

}  // namespace tensord::linalg
