#include "kernels/linalg/packed_matrix.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/core/convert.h"
#include "kernels/layout/tile_copy.h"
#include "kernels/linalg/tile_unit.h"

namespace tensord::linalg {
namespace {

constexpr int64_t kPanel = kPanelColumns<float>;

// The steps in depth that lie together in a panel.
int64_t Interleaving(DType dtype, bool for_dots) {
  return for_dots ? 4 / ElementBytes(dtype) : ElementBytes(dtype) == 1 ? 2 : 1;
}

// A panel of bytes ends with a sum for each column, which takes this many of its lines.
constexpr int64_t SumLines(int64_t element_bytes, int64_t together) {
  return element_bytes == 1 ? int64_t{sizeof(int32_t)} / together : 0;
}

// Makes a panel of bytes signed, and sums it. Only its first `depth` elements of each column count.
template <int64_t kTogether>
void SignAndSum(bool is_unsigned, int64_t depth, int64_t lines, uint8_t* panel) {
  constexpr int64_t kLineBytes = kPanel * kTogether;
  const auto* const numbers = reinterpret_cast<const int8_t*>(panel);
  std::array<int32_t, kPanel> sums = {};
  for (int64_t line = 0; kTogether * line < depth; ++line) {
    for (int64_t i = 0; i < kLineBytes; ++i) {
      const int64_t at = line * kLineBytes + i;
      if (is_unsigned && kTogether * line + i % kTogether < depth) panel[at] ^= 0x80;
      if (kTogether == 4) {
        sums[i / kTogether] += numbers[at];
      } else if (line % 2 == 1) {
        sums[i / kTogether] += numbers[at - kLineBytes] * numbers[at];
      }
    }
  }
  std::memcpy(panel + lines * kLineBytes, sums.data(), sizeof(sums));
}

// Copies `columns` columns of `b` into a panel of kWidth, with kTogether steps of depth in a cell.
template <int64_t kWidth, int64_t kTogether, class T>
void FillPanel(const Matrix<T>& b, int64_t depth, int64_t columns, T* panel) {
  constexpr int64_t kBytes = sizeof(T);
  for (int64_t i = 0; i < std::min(kTogether, depth); ++i) {
    const int64_t down = b.transposed ? kBytes : b.stride * kBytes;
    const int64_t right = b.transposed ? b.stride * kBytes : kBytes;
    layout::Copy(
        {.cell_bytes = kBytes,
         .rows = {CeilDiv(depth - i, kTogether), kTogether * down, kTogether * kWidth * kBytes},
         .columns = {columns, right, kTogether * kBytes}},
        reinterpret_cast<const std::byte*>(&b.at(i, 0)), reinterpret_cast<std::byte*>(panel + i));
  }
}

template <int64_t kWidth, int64_t kTogether, class T>
void FillPanels(const Matrix<T>& b, int64_t depth, int64_t columns, int64_t panel_size, T* panels) {
  int64_t column = 0;
  if (!b.transposed && kTogether == 1) {
    // A few rows at a time, so that b is read along its rows.
    constexpr int64_t kRows = 8;
    column = columns / kWidth * kWidth;
    for (int64_t first = 0; first < depth; first += kRows) {
      for (int64_t c = 0; c < column; c += kWidth) {
        for (int64_t k = first; k < std::min(depth, first + kRows); ++k) {
          std::memcpy(panels + c / kWidth * panel_size + k * kWidth, b.data + k * b.stride + c,
                      kWidth * sizeof(T));
        }
      }
    }
  }
  for (; column < columns; column += kWidth) {
    T* const panel = panels + column / kWidth * panel_size;
    if (columns - column < kWidth) std::fill_n(panel, panel_size, T{});
    FillPanel<kWidth, kTogether>(b.From(0, column), depth, std::min(kWidth, columns - column),
                                 panel);
  }
}

template <class T, int64_t kTogether>
absl::Status PackAs(const RunContext& context, const PackedMatrix::Source& source, const Tensor& b,
                    Tensor& packed) {
  constexpr int64_t kPanelsPerItem = 8;
  const Matrix<T> all = {b.data<T>(),
                         source.transposed ? source.depth : source.count * source.columns,
                         source.transposed};
  const int64_t blocks = packed.dim(1);
  const int64_t panels = packed.dim(2);
  const int64_t block_depth = (packed.dim(3) - SumLines(sizeof(T), kTogether)) * kTogether;
  const int64_t panel_size = packed.dim(3) * packed.dim(4);
  const int64_t items = CeilDiv(panels, kPanelsPerItem);
  const auto pack = [&](int64_t begin, int64_t end) {
    for (int64_t item = begin; item < end; ++item) {
      const int64_t block = item / items;
      const int64_t k = block % blocks * block_depth;
      const int64_t column = item % items * kPanelsPerItem * kPanel;
      const int64_t depth = std::min(block_depth, source.depth - k);
      const int64_t columns = std::min(kPanelsPerItem * kPanel, source.columns - column);
      T* const target = packed.mutable_data<T>() + (block * panels + column / kPanel) * panel_size;
      if (depth < block_depth) std::fill_n(target, CeilDiv(columns, kPanel) * panel_size, T{});
      FillPanels<kPanel, kTogether>(all.From(k, block / blocks * source.columns + column), depth,
                                    columns, panel_size, target);
      if constexpr (sizeof(T) == 1) {
        for (int64_t i = 0; i < CeilDiv(columns, kPanel); ++i) {
          SignAndSum<kTogether>(source.dtype == DType::kUint8, depth, block_depth / kTogether,
                                target + i * panel_size);
        }
      }
    }
  };
  return context.ParallelFor(source.count * blocks * items,
                             CopyCost(2 * kPanelsPerItem * panel_size * sizeof(T)), pack);
}

}  // namespace

int64_t BlockDepth(int64_t depth) {
  return depth == 0 ? 1 : CeilDiv(depth, CeilDiv(depth, kMaxBlockDepth));
}

template <class T>
void PackPanels(const Matrix<T>& b, int64_t depth, int64_t columns, int64_t panel_depth,
                T* panels) {
  FillPanels<kPanelColumns<T>, 1>(b, depth, columns, panel_depth * kPanelColumns<T>, panels);
}

template void PackPanels(const Matrix<float>&, int64_t, int64_t, int64_t, float*);
template void PackPanels(const Matrix<double>&, int64_t, int64_t, int64_t, double*);
template void PackPanels(const Matrix<uint32_t>&, int64_t, int64_t, int64_t, uint32_t*);
template void PackPanels(const Matrix<uint64_t>&, int64_t, int64_t, int64_t, uint64_t*);

TensorSpec PackedMatrix::Source::PackedSpec() const {
  const int64_t together = Interleaving(dtype, for_dots);
  const int64_t steps = CeilDiv(depth, together);
  const int64_t unit = for_dots ? kTileSide : together;
  const int64_t block_depth = CeilDiv(BlockDepth(steps), unit) * unit;
  return {dtype,
          {count, CeilDiv(steps, block_depth), CeilDiv(columns, kPanel),
           block_depth + SumLines(ElementBytes(dtype), together), kPanel * together}};
}

absl::Status PackedMatrix::Pack(const RunContext& context, const Source& source, const Tensor& b,
                                Tensor& packed) {
  const auto bytes = source.for_dots ? PackAs<uint8_t, 4> : PackAs<uint8_t, 2>;
  const auto halves = source.for_dots ? PackAs<uint16_t, 2> : PackAs<uint16_t, 1>;
  const int64_t size = ElementBytes(source.dtype);
  return (size == 1 ? bytes : size == 2 ? halves : PackAs<float, 1>)(context, source, b, packed);
}

PackedMatrix::PackedMatrix(const Tensor& packed)
    : data_(packed.data()),
      dtype_(packed.dtype()),
      blocks_(packed.dim(1)),
      panels_(packed.dim(2)),
      is_for_dots_(packed.dim(4) != kPanel * Interleaving(dtype_, /*for_dots=*/false)),
      panel_lines_(packed.dim(3)),
      line_elements_(packed.dim(4)),
      block_depth_(panel_lines_ - SumLines(ElementBytes(dtype_), line_elements_ / kPanel)) {}

const std::byte* PackedMatrix::Stored(int64_t matrix, int64_t block, int64_t first_column) const {
  const int64_t panel = (matrix * blocks_ + block) * panels_ + first_column / kPanel;
  return data_ + panel * panel_lines_ * line_elements_ * ElementBytes(dtype_);
}

int64_t PackedMatrix::StepToNext(int64_t block, int64_t columns) const {
  const bool goes_down = block + 1 < blocks_ || CeilDiv(columns, kPanel) == panels_;
  return (goes_down ? panels_ : columns / kPanel - block * panels_) * panel_stride();
}

void PackedMatrix::AddColumnSums(int64_t matrix, int64_t first_column, int64_t columns,
                                 int32_t* sums) const {
  for (int64_t block = 0; block < blocks_; ++block) {
    for (int64_t column = 0; column < columns; column += kPanel) {
      const auto* const line = reinterpret_cast<const int32_t*>(
          Stored(matrix, block, first_column + column) + block_depth_ * line_elements_);
      std::transform(line, line + kPanel, sums + column, sums + column, std::plus<uint32_t>());
    }
  }
}

const std::byte* PackedMatrix::Panels(int64_t matrix, int64_t block, int64_t first_column,
                                      int64_t columns, std::byte* scratch) const {
  const std::byte* const stored = Stored(matrix, block, first_column);
  if (!needs_scratch()) return stored;
  const bool are_bytes = ElementBytes(dtype_) == 1;
  ConvertElements(are_bytes ? DType::kInt8 : dtype_, stored,
                  are_bytes ? DType::kInt16 : DType::kFloat32, scratch,
                  CeilDiv(columns, kPanel) * panel_lines_ * line_elements_);
  return scratch;
}

}  // namespace tensord::linalg
