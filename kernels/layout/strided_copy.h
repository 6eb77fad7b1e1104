// The one copy under slicing, transposing, reversing, tiling, padding and filling.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "kernels/core/run_context.h"
#include "kernels/core/shape.h"
#include "kernels/core/status.h"
#include "kernels/core/tensor.h"
#include "kernels/layout/tile_copy.h"

namespace tensord::layout {

// Where the elements of a box lie in a buffer: (i, j, ...) is at offset + i * strides[0] +
// j * strides[1] + ..., counted in elements.
struct Placement {
  Dims strides;
  int64_t offset = 0;
};

// Copies a box of elements of any type. It is planned once, and may run many times at once.
class StridedCopy {
 public:
  // The source's strides may be negative, or zero to repeat an element. The target's are positive,
  // and give each element a place of its own, apart from the source's. The box has any rank.
  StridedCopy(int64_t element_bytes, const Dims& sizes, const Placement& source,
              const Placement& target);

  Nanoseconds cost() const { return tile_cost_ * static_cast<double>(tile_count_); }

  // If this is one run of bytes to the start of the target, where in the source that run starts.
  std::optional<int64_t> run_start() const { return run_start_; }

  // In parallel, and cancellable.
  absl::Status Run(const RunContext& context, const void* source, void* target) const;

 private:
  using Axes = absl::InlinedVector<CopyAxis, 6>;

  void CutIntoTiles(int64_t cell_bytes, Axes axes);
  void CopyTiles(int64_t begin, int64_t end, const void* source, void* target) const;

  CopyTile tile_;  // The last on either axis may be smaller.
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  Axes loops_;  // Over tiles, outermost first. The last two step through rows and columns.
  int64_t tile_count_ = 0;
  Nanoseconds tile_cost_ = 0;
  int64_t source_offset_ = 0;  // In bytes.
  int64_t target_offset_ = 0;
  std::optional<int64_t> run_start_;
};

// `shape` with axis `perm[i]` at position `i`.
Shape Permuted(const Shape& shape, absl::Span<const int64_t> perm);

// The copy from a dense `x` to a dense tensor of shape Permuted(x.shape, perm).
StridedCopy Transposition(const TensorSpec& x, absl::Span<const int64_t> perm);

// A temporary that holds the transposition of `x`; its own buffer if no element moves.
absl::StatusOr<Tensor> Transposed(const RunContext& context, const Tensor& x,
                                  absl::Span<const int64_t> perm);

// The copy from a dense `x` to a dense tensor of a `shape` that it broadcasts to.
StridedCopy Broadcasting(const TensorSpec& x, const Shape& shape);

// Sets every element of `target` to the one at `element`.
absl::Status FillWith(const RunContext& context, const void* element, Tensor& target);

}  // namespace tensord::layout
