// A stage of a program, planned for one set of sizes.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/core/run_context.h"
#include "kernels/core/step.h"
#include "server/engine/plan/program.h"

namespace tensord {

// Immutable, so it may run on several threads at once.
struct Binding {
  struct BoundNode {
    std::shared_ptr<const Step> step;  // Null for a control.

    // Where in the stage's block each output goes; kNone or no entry if it gets its own buffer.
    absl::InlinedVector<int64_t, 1> offsets = {};

    bool reads_in_place = false;  // The output is Plan::part_at of the input, and nothing runs.
  };

  // `frame` has the slots before the stage's own. Only the fed ones need their elements.
  static absl::StatusOr<Binding> Make(const Program& program, const Stage& stage,
                                      std::span<const Tensor> frame,
                                      const Environment& environment);

  absl::InlinedVector<BoundNode, 1> nodes;
  Nanoseconds cost = 0;
  int64_t block_bytes = 0;

  // The nodes that have a shared pass, what reading their weights costs, and their most rows.
  std::vector<int> shared_nodes;
  Nanoseconds shared_cost = 0;
  int64_t shared_rows = 0;

  // The most that the stage charges at a time, beyond what it is given; and the same if it holds
  // the only reference to that, which it then frees or overwrites.
  int64_t peak_bytes = 0;
  int64_t peak_bytes_if_donated = 0;

  Bookkeeping bookkeeping;
};

}  // namespace tensord
