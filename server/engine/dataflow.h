// A graph with the specs of its values worked out: what fusion rewrites, and a Program runs.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/core/run_context.h"
#include "kernels/core/step.h"
#include "server/engine/graph.h"

namespace tensord {

// Counts many small allocations, and charges them only as they add up.
class Bookkeeping {
 public:
  absl::Status Add(int64_t bytes, const AccountPtr& account);

  int64_t bytes() const { return bytes_; }
  int64_t uncharged_bytes() const { return uncharged_bytes_; }

 private:
  int64_t bytes_ = 0;
  int64_t uncharged_bytes_ = 0;
  std::vector<MemoryCharge> charges_;
};

struct Dataflow {
  static constexpr int kNone = -1;

  // Checks the inputs, and plans each node that an output needs. `graph` must outlive the result.
  static absl::StatusOr<Dataflow> Make(const Graph& graph, std::span<const TensorSpec> inputs,
                                       const Environment& environment);

  struct Value {
    std::optional<TensorSpec> spec;  // Unset if it depends on data.
    const Tensor* constant = nullptr;
    int producer = kNone;
    int slot = kNone;  // Where a run keeps it: see AssignSlots.
  };
  struct Operand {
    int value;
    bool last_use = false;  // See AssignSlots.
  };
  struct Result {
    int position;  // Among the operation's outputs.
    int value;
  };
  struct Operation {
    int node = kNone;          // Which of the graph's nodes errors name. None once it is absorbed.
    std::optional<Step> step;  // Unset if it can be planned only in a run.
    absl::InlinedVector<Operand, 2> operands;
    absl::InlinedVector<Result, 1> results;  // Only those that are read.
  };

  std::vector<Value> values;          // The graph's inputs come first.
  std::vector<Operation> operations;  // In the order of a run.
  absl::InlinedVector<Operand, 1> outputs;
  int input_count = 0;
  Bookkeeping bookkeeping;
};

}  // namespace tensord
