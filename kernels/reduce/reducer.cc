#include "kernels/reduce/reducer.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "kernels/core/status_macros.h"

namespace tensord::reduce {
namespace {

// A block's partial results stay in the first-level cache, and its elements take microseconds.
constexpr int64_t kBlockResults = 2048;
constexpr int64_t kBlockElements = 1 << 16;
constexpr int64_t kMinPieceLength = 128;

struct AxisRun {
  int64_t size;
  bool reduced;
};
using AxisRuns = absl::InlinedVector<AxisRun, 4>;

// Drops axes of size 1, and merges neighbours that are both reduced or both kept.
AxisRuns Merge(const AxisRuns& runs) {
  AxisRuns merged;
  for (const AxisRun& run : runs) {
    if (run.size == 1) continue;
    if (!merged.empty() && merged.back().reduced == run.reduced) {
      merged.back().size *= run.size;
    } else {
      merged.push_back(run);
    }
  }
  return merged;
}

}  // namespace

Reducer::Reducer(Reduction reduction, const TensorSpec& x, AxisSet axes)
    : folder_(GetFolder(reduction, x.dtype)) {
  AxisRuns runs;
  int64_t results = 1;
  for (int axis = 0; axis < x.rank(); ++axis) {
    runs.push_back({x.dim(axis), axes[axis]});
    (axes[axis] ? folded_ : results) *= x.dim(axis);
  }
  if (results == 0) return;
  if (folded_ <= 1) {
    AddPasses({1, folded_, results});
    return;
  }
  for (int64_t left = x.num_elements(); left > results;) {
    // The longest run goes first, since that leaves the least for later passes.
    runs = Merge(runs);
    const auto longest = std::max_element(runs.begin(), runs.end(), [](AxisRun a, AxisRun b) {
      return std::pair(a.reduced, a.size) < std::pair(b.reduced, b.size);
    });
    int64_t outer = 1;
    for (auto run = runs.begin(); run != longest; ++run) outer *= run->size;
    left /= longest->size;
    AddPasses({outer, longest->size, left / outer});
    longest->size = 1;
  }
}

void Reducer::AddPasses(AxisView view) {
  const int64_t piece_length = std::max(kMinPieceLength, kBlockElements / view.inner);
  do {
    const int64_t pieces = std::max<int64_t>(1, CeilDiv(view.length, piece_length));
    passes_.push_back({view, std::min(piece_length, view.length), pieces});
    view.length = pieces;
  } while (view.length > 1);
}

int64_t Reducer::scratch_bytes() const {
  int64_t bytes = 0;
  for (size_t i = 0; i + 1 < passes_.size(); ++i) {
    bytes += passes_[i].results() * folder_.partial_bytes;
  }
  return bytes;
}

absl::Status Reducer::Run(const RunContext& context, const void* x, void* y) const {
  BufferPtr previous;
  for (size_t i = 0; i + 1 < passes_.size(); ++i) {
    ASSIGN_OR_RETURN(BufferPtr next, context.Scratch(passes_[i].results() * folder_.partial_bytes));
    RETURN_IF_ERROR(RunPass(context, i, x, next->data()));
    previous = std::move(next);
    x = previous->data();
  }
  return RunPass(context, passes_.size() - 1, x, y);
}

absl::Status Reducer::RunPass(const RunContext& context, size_t number, const void* x,
                              void* y) const {
  const Pass& pass = passes_[number];
  const AxisView& view = pass.view;
  const bool last = number + 1 == passes_.size();
  const Folder::Fold fold = number == 0 ? folder_.fold_elements : folder_.fold_partials;
  const int64_t x_bytes = number == 0 ? folder_.element_bytes : folder_.partial_bytes;
  const int64_t y_bytes = last ? folder_.element_bytes : folder_.partial_bytes;

  const int64_t columns = std::min(view.inner, kBlockResults);
  const int64_t strips = CeilDiv(view.inner, columns);
  const int64_t matrix_elements = std::max<int64_t>(pass.piece_length, 1) * columns;
  const int64_t matrices = pass.pieces > 1
                               ? 1
                               : std::clamp<int64_t>(kBlockElements / matrix_elements, 1,
                                                     std::min(kBlockResults / columns, view.outer));
  const int64_t blocks = CeilDiv(view.outer, matrices) * pass.pieces * strips;
  const Nanoseconds cost = CopyCost(matrices * matrix_elements * x_bytes) / 2;

  return context.ParallelFor(blocks, cost, [&](int64_t begin, int64_t end) {
    alignas(64) std::byte partials[kBlockResults * sizeof(double)];
    for (int64_t i = begin; i < end; ++i) {
      const int64_t column = i % strips * columns;
      const int64_t piece = i / strips % pass.pieces;
      const int64_t outer = i / strips / pass.pieces * matrices;
      const int64_t row = piece * pass.piece_length;
      const Block block = {std::min(matrices, view.outer - outer),
                           std::min(pass.piece_length, view.length - row),
                           std::min(columns, view.inner - column), view.inner};
      const std::byte* source = static_cast<const std::byte*>(x) +
                                ((outer * view.length + row) * view.inner + column) * x_bytes;
      std::byte* target = static_cast<std::byte*>(y) +
                          ((outer * pass.pieces + piece) * view.inner + column) * y_bytes;
      fold(source, block, last ? partials : target);
      if (last) folder_.finish(partials, block.matrices * block.columns, folded_, target);
    }
  });
}

}  // namespace tensord::reduce
