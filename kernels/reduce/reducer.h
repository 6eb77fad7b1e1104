#pragma once

#include <bitset>
#include <cstdint>

#include "absl/container/inlined_vector.h"
#include "kernels/core/run_context.h"
#include "kernels/reduce/axis.h"
#include "kernels/reduce/fold.h"

namespace tensord::reduce {

using AxisSet = std::bitset<kMaxRank>;

// Reduces any set of axes in passes, each of which shortens one run of neighbouring axes. A long
// run is cut into pieces whose results the next pass folds. The cuts depend on the shape alone, so
// the result has the same bits for any number of workers.
class Reducer {
 public:
  Reducer(Reduction reduction, const TensorSpec& x, AxisSet axes);

  int64_t scratch_bytes() const;

  // Requires that the result has elements.
  absl::Status Run(const RunContext& context, const void* x, void* y) const;

 private:
  // Folds [outer, length, inner] into [outer, pieces, inner].
  struct Pass {
    int64_t results() const { return view.outer * pieces * view.inner; }

    AxisView view;
    int64_t piece_length;
    int64_t pieces;
  };

  void AddPasses(AxisView view);
  absl::Status RunPass(const RunContext& context, size_t number, const void* x, void* y) const;

  Folder folder_;
  int64_t folded_ = 1;  // Elements for each result.
  absl::InlinedVector<Pass, 2> passes_;
};

}  // namespace tensord::reduce
