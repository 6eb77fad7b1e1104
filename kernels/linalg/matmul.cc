#include "kernels/linalg/matmul.h"

#include <algorithm>
#include <type_traits>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/onednn.h"
#include "kernels/linalg/vector_product.h"

namespace tensord::linalg {
namespace {

// A product is cut into this many tiles if each is still worth a hand-over.
constexpr int kWantedTiles = 4;

// The most work between two looks at the cancellation.
constexpr Nanoseconds kMaxStepCost = 6e6;

// A tile with little depth is bound by memory, and its epilogue should find it in cache.
constexpr int64_t kMaxShallowTileElements = 32 << 10;
constexpr int64_t kShallowDepth = 256;

// oneDNN's inner loop works on blocks of this shape.
constexpr int64_t kRowUnit = 8;
constexpr int64_t kColumnUnit = 48;

// Up to this many multiplications a plain loop is done before a library has started.
constexpr int64_t kMaxPlainWork = 256;

// Relative to float32.
constexpr double CostFactor(DType dtype) {
  return dtype == DType::kFloat32 ? 1 : dtype == DType::kInt64 ? 10 : 4;
}

// Cuts `size` into `parts` whose lengths are multiples of `unit`, and as equal as that allows.
struct Cut {
  bool can_halve() const { return 2 * parts <= CeilDiv(size, unit); }
  int64_t typical_length() const { return size / parts; }
  int64_t start(int64_t part) const {
    const int64_t units = CeilDiv(size, unit);
    return std::min(size, unit * (units / parts * part + std::min(part, units % parts)));
  }

  int64_t size;
  int64_t unit;
  int64_t parts = 1;
};

class Tiling {
 public:
  Tiling(int64_t products, int64_t rows, int64_t columns, int64_t depth, double cost_factor)
      : rows_{rows, kRowUnit}, columns_{columns, kColumnUnit} {
    const auto cost = [&] {
      return cost_factor * ProductCost(rows_.typical_length(), columns_.typical_length(), depth);
    };
    const auto too_large = [&] {
      if (products * count() < kWantedTiles && cost() > 2 * kHandOverCost) return true;
      const int64_t elements = rows_.typical_length() * columns_.typical_length();
      return elements > kMaxShallowTileElements && (depth < kShallowDepth || cost() > kMaxStepCost);
    };
    while (too_large() && (rows_.can_halve() || columns_.can_halve())) {
      // Halving the longer side repeats the least reading.
      const bool wide = columns_.typical_length() > rows_.typical_length();
      Cut& cut = !rows_.can_halve() || (wide && columns_.can_halve()) ? columns_ : rows_;
      cut.parts *= 2;
    }
    cost_ = cost();
    depth_step_ = CeilDiv(depth, 1 + static_cast<int64_t>(cost_ / kMaxStepCost));
  }

  int64_t count() const { return rows_.parts * columns_.parts; }
  Nanoseconds cost_per_tile() const { return cost_; }
  int64_t depth_step() const { return depth_step_; }

  Tile tile(int64_t index) const {
    if (count() == 1) return {0, rows_.size, 0, columns_.size};
    const int64_t row = index / columns_.parts;
    const int64_t column = index % columns_.parts;
    return {rows_.start(row), rows_.start(row + 1) - rows_.start(row), columns_.start(column),
            columns_.start(column + 1) - columns_.start(column)};
  }

 private:
  Cut rows_;
  Cut columns_;
  Nanoseconds cost_;
  int64_t depth_step_;
};

template <class T>
void PlainProduct(const Product<T>& p) {
  for (int64_t row = 0; row < p.rows; ++row) {
    T* y = p.y + row * p.y_stride;
    for (int64_t column = 0; column < p.columns; ++column) {
      T sum = p.accumulate ? y[column] : 0;
      for (int64_t k = 0; k < p.depth; ++k) sum += p.a.at(row, k) * p.b.at(k, column);
      y[column] = sum;
    }
  }
}

template <class T>
absl::Status MultiplyHere(const Product<T>& p) {
  if (p.rows * p.columns * p.depth <= kMaxPlainWork) {
    PlainProduct(p);
  } else if constexpr (std::is_same_v<T, float>) {
    return Sgemm(p);
  } else {
    VectorProduct(p);
  }
  return absl::OkStatus();
}

// Rows of b that lie a multiple of 2 KiB apart compete for the same few sets of the cache, which
// halves the speed of oneDNN's kernels that do not copy. These copy b piece by piece instead.
constexpr int64_t kCollidingStride = 512;
constexpr int64_t kMinRowsWorthCopying = 48;
constexpr int64_t kCopiedDepth = 256;
constexpr int64_t kCopiedColumns = 288;
constexpr int64_t kCopyStride = kCopiedColumns + 16;

absl::Status MultiplyThroughCopies(const Product<float>& whole, float* copy) {
  for (int64_t column = 0; column < whole.columns; column += kCopiedColumns) {
    for (int64_t k = 0; k < whole.depth; k += kCopiedDepth) {
      Product<float> part = whole;
      part.columns = std::min(kCopiedColumns, whole.columns - column);
      part.depth = std::min(kCopiedDepth, whole.depth - k);
      for (int64_t i = 0; i < part.depth; ++i) {
        std::copy_n(whole.b.From(k + i, column).data, part.columns, copy + i * kCopyStride);
      }
      part.a = whole.a.From(0, k);
      part.b = {copy, kCopyStride};
      part.y += column;
      part.accumulate = whole.accumulate || k > 0;
      RETURN_IF_ERROR(Sgemm(part));
    }
  }
  return absl::OkStatus();
}

template <class T>
absl::Status MultiplyPart(const RunContext& context, const Product<T>& p) {
  if constexpr (std::is_same_v<T, float>) {
    if (!p.b.transposed && p.b.stride % kCollidingStride == 0 && p.rows >= kMinRowsWorthCopying &&
        p.depth > kCopiedDepth / 2) {
      // It only saves time, so it is not reserved, and a full budget does without.
      const auto copy = context.Scratch(kCopiedDepth * kCopyStride * sizeof(float));
      if (copy.ok()) return MultiplyThroughCopies(p, (*copy)->template as<float>());
    }
  }
  return MultiplyHere(p);
}

template <class T>
absl::Status MultiplyTile(const RunContext& context, const Product<T>& whole, const Tile& tile,
                          int64_t depth_step) {
  Product<T> part = whole;
  part.rows = tile.rows;
  part.columns = tile.columns;
  part.y += tile.first_row * whole.y_stride + tile.first_column;
  if (whole.depth == 0) return MultiplyHere(part);
  for (int64_t k = 0; k < whole.depth; k += depth_step) {
    if (k > 0) RETURN_IF_ERROR(context.Checkpoint());
    part.depth = std::min(depth_step, whole.depth - k);
    part.a = whole.a.From(tile.first_row, k);
    part.b = whole.b.From(k, tile.first_column);
    RETURN_IF_ERROR(MultiplyPart(context, part));
    part.accumulate = true;
  }
  return absl::OkStatus();
}

// `first` is the product at index zero of `batch`, of which only the batch axes are read.
template <class T>
absl::Status MultiplyAll(const RunContext& context, const Product<T>& first,
                         const BatchedProduct& batch, double cost_factor,
                         const Epilogue& epilogue) {
  const int64_t products = batch.batch.num_elements();
  const Tiling tiling(products, first.rows, first.columns, first.depth, cost_factor);
  const auto multiply_tiles = [&](int64_t begin, int64_t end) -> absl::Status {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t index = tiling.count() == 1 ? item : item / tiling.count();
      Product<T> product = first;
      product.y += index * first.rows * first.y_stride;
      int64_t rest = index;
      for (int axis = batch.batch.rank() - 1; axis >= 0; --axis) {
        const int64_t position = axis == 0 ? rest : rest % batch.batch.dim(axis);
        if (axis > 0) rest /= batch.batch.dim(axis);
        product.a.data += position * batch.a_strides[axis];
        product.b.data += position * batch.b_strides[axis];
      }
      Tile tile = tiling.tile(item - index * tiling.count());
      RETURN_IF_ERROR(MultiplyTile(context, product, tile, tiling.depth_step()));
      if constexpr (std::is_same_v<T, float>) {
        tile.first_row += index * first.rows;
        epilogue.Apply(first.y + tile.first_row * first.y_stride + tile.first_column,
                       first.y_stride, tile, first.y, first.y_stride);
      }
    }
    return absl::OkStatus();
  };
  return context.ParallelFor(products * tiling.count(), tiling.cost_per_tile(), multiply_tiles);
}

// Where all of a batch shares b, and a's matrices follow one another, it is one tall product.
BatchedProduct StackRows(BatchedProduct p) {
  Dims batch = p.batch.dims();
  while (!batch.empty() && !p.transpose_a) {
    const bool stacks = p.b_strides.back() == 0 && p.a_strides.back() == p.rows * p.depth;
    if (batch.back() != 1 && !stacks) break;
    p.rows *= batch.back();
    batch.pop_back();
    p.a_strides.pop_back();
    p.b_strides.pop_back();
  }
  p.batch = batch;
  return p;
}

}  // namespace

Nanoseconds ProductCost(double rows, double columns, double depth) {
  constexpr Nanoseconds kPerCall = 20;
  constexpr Nanoseconds kPerMultiplication = 0.02;
  constexpr Nanoseconds kPerElement = 0.3;
  return kPerCall + kPerMultiplication * rows * columns * depth +
         kPerElement * (rows * columns + (rows + columns) * depth);
}

Nanoseconds BatchedProduct::Cost(DType dtype) const {
  return static_cast<double>(batch.num_elements()) * CostFactor(dtype) *
         ProductCost(rows, columns, depth);
}

absl::Status Multiply(const RunContext& context, const Product<float>& product,
                      const Epilogue& epilogue) {
  return MultiplyAll(context, product, {}, 1, epilogue);
}

absl::Status Multiply(const RunContext& context, const BatchedProduct& product, const Tensor& a,
                      const Tensor& b, Tensor& y, const Epilogue& epilogue) {
  const BatchedProduct p = StackRows(product);
  const auto multiply = [&]<class Signed>(std::type_identity<Signed>) {
    using T = typename std::conditional_t<std::is_integral_v<Signed>, std::make_unsigned<Signed>,
                                          std::type_identity<Signed>>::type;
    const Product<T> first = {
        .rows = p.rows,
        .columns = p.columns,
        .depth = p.depth,
        .a = {a.data<T>(), p.transpose_a ? p.rows : p.depth, p.transpose_a},
        .b = {b.data<T>(), p.transpose_b ? p.depth : p.columns, p.transpose_b},
        .y = y.mutable_data<T>(),
        .y_stride = p.columns};
    return MultiplyAll(context, first, p, CostFactor(y.dtype()), epilogue);
  };
  return VisitOneOf<float, double, int32_t, int64_t>(y.dtype(), multiply);
}

}  // namespace tensord::linalg
