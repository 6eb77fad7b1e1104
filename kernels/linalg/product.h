// One matrix product, as plain pointers and sizes.

#pragma once

#include <cstdint>
#include <type_traits>

namespace tensord::linalg {

// Numbers that follow each other in depth, the first in the lowest bits.
//
// Pairs are taken two at a time, as (a0 + b1)(a1 + b0), which has half the multiplications. That is
// a0 b0 + a1 b1 with an excess of a0 a1 + b0 b1, which the caller takes out: it is the same along a
// row, or down a column.
enum class Int16Pair : int32_t {};
enum class ByteQuad : int32_t {};  // Unsigned in a, and signed in b.
enum class BFloat16Pair : int32_t {};

// What products of T add up to.
template <class T>
using SumOf = std::conditional_t<std::is_same_v<T, BFloat16Pair>, float,
                                 std::conditional_t<std::is_enum_v<T>, int32_t, T>>;

// A matrix stored by rows, or by columns if `transposed`, which lie `stride` elements apart.
template <class T>
struct Matrix {
  // The part whose first element is at `row` and `column`.
  Matrix From(int64_t row, int64_t column) const { return {&at(row, column), stride, transposed}; }
  Matrix Transposed() const { return {data, stride, !transposed}; }

  const T& at(int64_t row, int64_t column) const {
    return data[transposed ? column * stride + row : row * stride + column];
  }

  const T* data = nullptr;
  int64_t stride = 0;
  bool transposed = false;
};

// Neighbouring elements, from `offset` past the start of a row.
struct Piece {
  int64_t offset;
  int64_t length;
};

// Rows that are not evenly spaced and not in one piece, as the windows of a convolution are.
class ScatteredRows {
 public:
  virtual ~ScatteredRows() = default;

  // Where rows [first, first + count) start.
  virtual void Starts(int64_t first, int64_t count, int64_t* starts) const = 0;

  // The pieces that make up elements [begin, end) of any row. Gives their number.
  virtual int Pieces(int64_t begin, int64_t end, Piece* pieces) const = 0;
};

class PackedMatrix;

// y[rows, columns] = a[rows, depth] b[depth, columns].
template <class T>
struct Product {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  Matrix<T> a;
  Matrix<T> b;
  SumOf<T>* y;
  int64_t y_stride;
  bool accumulate = false;                     // Adds to y instead.
  const ScatteredRows* scattered_a = nullptr;  // Says where in a.data the rows are.
  const PackedMatrix* packed_b = nullptr;      // Its matrix `packed_index` stands for b.
  int64_t packed_index = 0;
  const int64_t* y_starts = nullptr;  // With `packed_b`: where each row is, counted from `y`.
};

// A rectangle of a matrix.
struct Tile {
  int64_t first_row;
  int64_t rows;
  int64_t first_column;
  int64_t columns;
};

}  // namespace tensord::linalg
