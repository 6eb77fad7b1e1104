#include "kernels/linalg/matmul.h"

#include <algorithm>
#include <optional>
#include <type_traits>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/block_product.h"
#include "kernels/linalg/packed_matrix.h"
#include "kernels/linalg/tile_product.h"

namespace tensord::linalg {
namespace {

// Each worker is given this many tiles if they are still worth a hand-over, to even out the load.
constexpr int kTilesPerWorker = 4;

// These many rows repay the copy of b that a tile makes, and take a millisecond for each block.
constexpr int64_t kMaxTileRows = 170 * kStripRows;

// Relative to float32.
constexpr double CostFactor(DType dtype) {
  return dtype == DType::kInt64 ? 10 : dtype == DType::kFloat32 ? 1 : 2;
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
  template <class T>
  Tiling(const Product<T>& p, const TileMultiplier<T>& multiplier, int64_t wanted)
      : rows_{p.rows, kStripRows, CeilDiv(p.rows, kMaxTileRows)},
        columns_{p.columns, kPatchColumns<T>, CeilDiv(p.columns, multiplier.max_columns())} {
    const double factor = std::is_same_v<T, uint64_t> ? 10 : sizeof(T) / 4;
    const auto cost = [&] {
      return factor * ProductCost(rows_.typical_length(), columns_.typical_length(), p.depth);
    };
    // A tile reads its rows of a and its columns of b, so halving the longer side repeats least.
    const int64_t column_weight = multiplier.copies_b() ? 4 : 1;
    while (count() < wanted && cost() > 2 * kHandOverCost &&
           (rows_.can_halve() || columns_.can_halve())) {
      const bool wide = column_weight * columns_.typical_length() > rows_.typical_length();
      Cut& cut = !rows_.can_halve() || (wide && columns_.can_halve()) ? columns_ : rows_;
      cut.parts *= 2;
    }
    cost_ = cost();
  }

  int64_t count() const { return rows_.parts * columns_.parts; }
  Nanoseconds cost_per_tile() const { return cost_; }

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
};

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

template <class T>
absl::Status MultiplyEach(const RunContext& context, const Product<T>& first, int64_t count,
                          absl::FunctionRef<Origin(int64_t)> origin_of, const Epilogue& epilogue) {
  if (count == 0 || first.rows == 0 || first.columns == 0) return absl::OkStatus();
  const TileMultiplier<T> multiplier(first);
  const int workers = context.workers();
  const Tiling tiling(first, multiplier,
                      workers == 1 ? 1 : CeilDiv(kTilesPerWorker * workers, count));
  const auto multiply_tiles = [&](int64_t begin, int64_t end, std::byte* scratch) -> absl::Status {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t index = tiling.count() == 1 ? item : item / tiling.count();
      const Origin origin = origin_of(index);
      Product<T> product = first;
      product.a.data += origin.a;
      product.b.data += origin.b;
      product.packed_index = origin.packed_index;
      product.y += origin.row * first.y_stride + origin.column;
      RETURN_IF_ERROR(multiplier.Run(context.environment(), product,
                                     tiling.tile(item - index * tiling.count()), scratch,
                                     epilogue.From(origin.row, origin.column)));
    }
    return absl::OkStatus();
  };
  return context.ParallelForWithScratch(count * tiling.count(), tiling.cost_per_tile(),
                                        multiplier.scratch_bytes(), multiply_tiles);
}

template absl::Status MultiplyEach(const RunContext&, const Product<float>&, int64_t,
                                   absl::FunctionRef<Origin(int64_t)>, const Epilogue&);

absl::Status Multiply(const RunContext& context, const Product<float>& product,
                      const Epilogue& epilogue) {
  return MultiplyEach(context, product, 1, [](int64_t) { return Origin(); }, epilogue);
}

absl::Status MultiplyColumns(const RunContext& context, const Product<float>& product,
                             int64_t first_column, absl::FunctionRef<void(const Tile&)> finish) {
  const TileMultiplier<float> multiplier(product);
  const int workers = context.workers();
  const Tiling tiling(product, multiplier, workers == 1 ? 1 : kTilesPerWorker * workers);
  const auto multiply_tiles = [&](int64_t begin, int64_t end, std::byte* scratch) -> absl::Status {
    for (int64_t item = begin; item < end; ++item) {
      Tile tile = tiling.tile(item);
      tile.first_column += first_column;
      RETURN_IF_ERROR(multiplier.Run(context.environment(), product, tile, scratch, {}, finish));
    }
    return absl::OkStatus();
  };
  return context.ParallelForWithScratch(tiling.count(), tiling.cost_per_tile(),
                                        multiplier.scratch_bytes(), multiply_tiles);
}

int64_t ProductScratchBytes(double rows, double columns, double depth) {
  const double copies = sizeof(double) * std::max<double>(depth, 2 * kPanelColumns<float>) *
                        (rows + columns + kPanelColumns<float>);
  return static_cast<int64_t>(std::min<double>(copies, kMaxTileScratchBytes));
}

Origin BatchedProduct::OriginOf(int64_t index) const {
  Origin origin = {.row = index * rows};
  for (int axis = batch.rank() - 1; axis >= 0; --axis) {
    const int64_t position = axis == 0 ? index : index % batch.dim(axis);
    if (axis > 0) index /= batch.dim(axis);
    origin.a += position * a_strides[axis];
    origin.b += position * b_strides[axis];
  }
  return origin;
}

int64_t BatchedProduct::scratch_bytes_per_worker() const {
  return ProductScratchBytes(rows, columns, depth);
}

absl::Status Multiply(const RunContext& context, const BatchedProduct& product, const Tensor& a,
                      const Tensor& b, Tensor& y, const Epilogue& epilogue) {
  const BatchedProduct p = StackRows(product);
  const std::optional<PackedMatrix> packed =
      p.b_is_packed ? std::optional(PackedMatrix(b)) : std::nullopt;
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
        .y_stride = p.columns,
        .packed_b = packed ? &*packed : nullptr};
    return MultiplyEach(
        context, first, p.batch.num_elements(), [&](int64_t index) { return p.OriginOf(index); },
        epilogue);
  };
  return VisitOneOf<float, double, int32_t, int64_t>(y.dtype(), multiply);
}

}  // namespace tensord::linalg
