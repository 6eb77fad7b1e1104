// The right operand of a product, laid out as its inner loops read it: blocks of depth, each of
// panels of 16 columns. Weights are packed once, and stay in the dtype they were stored in.

#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/core/run_context.h"
#include "kernels/linalg/block_product.h"

namespace tensord::linalg {

// Six rows of a this deep stay in the first cache while the panels pass by.
inline constexpr int64_t kMaxBlockDepth = 512;

// The depth of the blocks that a product of this depth is summed in.
int64_t BlockDepth(int64_t depth);

// Writes `depth` by `columns` elements of `b` as panels of one cache line by `panel_depth`. Columns
// past the last become zero.
template <class T>
void PackPanels(const Matrix<T>& b, int64_t depth, int64_t columns, int64_t panel_depth, T* panels);

// Floats multiply as float, and bytes as Int16Pair. For a CPU's dot products, bfloat16 multiplies
// as BFloat16Pair, and bytes as ByteQuad. Unsigned bytes are stored less 128. Depth counts in
// lanes.
class PackedMatrix {
 public:
  // Matrices that are stored side by side, as a filter holds those of its groups.
  struct Source {
    TensorSpec PackedSpec() const;

    DType dtype;
    int64_t depth;
    int64_t columns;  // Of each.
    int64_t count = 1;
    bool transposed = false;
    bool for_dots = false;
  };

  static absl::Status Pack(const RunContext& context, const Source& source, const Tensor& b,
                           Tensor& packed);

  explicit PackedMatrix(const Tensor& packed);

  int64_t block_depth() const { return block_depth_; }
  int64_t panel_stride() const { return panel_lines_ * kPanelColumns<float>; }
  bool is_for_dots() const { return is_for_dots_; }
  bool needs_scratch() const { return dtype_ != DType::kFloat32 && !is_for_dots_; }

  // Of bytes: adds to `sums`, for each column of whole panels, the sum of its quads or the excess
  // of its pairs.
  void AddColumnSums(int64_t matrix, int64_t first_column, int64_t columns, int32_t* sums) const;

  // The panels of one block from `first_column` on, which is the first of a panel. They are widened
  // into `scratch` unless they are stored as they are read.
  const std::byte* Panels(int64_t matrix, int64_t block, int64_t first_column, int64_t columns,
                          std::byte* scratch) const;

  // The lanes from so many columns of a block to those that are read next: the block below, or else
  // the first block of the columns that follow.
  int64_t StepToNext(int64_t block, int64_t columns) const;

 private:
  const std::byte* Stored(int64_t matrix, int64_t block, int64_t first_column) const;

  const std::byte* data_;
  DType dtype_;
  int64_t blocks_;
  int64_t panels_;
  bool is_for_dots_;
  int64_t panel_lines_;
  int64_t line_elements_;
  int64_t block_depth_;
};

}  // namespace tensord::linalg
