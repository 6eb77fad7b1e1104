#pragma once

#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "server/engine/graph.h"
#include "server/engine/program.h"

namespace tensord {

// A graph that is run many times, with a bounded cache of its programs. Thread-safe.
class Function {
 public:
  static constexpr size_t kMaxPrograms = 16;
  static constexpr int64_t kMaxProgramBytes = 64 << 20;  // In all, unless there is only one.

  // Cached programs are charged to `account`.
  Function(std::shared_ptr<const Graph> graph, AccountPtr account);

  const Graph& graph() const { return *graph_; }

  // For each of the graph's inputs, its position in `names`. Fails on a missing, unknown or
  // repeated name.
  absl::StatusOr<absl::InlinedVector<int, 4>> Bind(std::span<const std::string_view> names) const;

  // The cached program for `inputs`, or null. Takes well under a microsecond.
  std::shared_ptr<const Program> Find(std::span<const TensorSpec> inputs) const;

  // As Find, but plans one if there is none.
  absl::StatusOr<std::shared_ptr<const Program>> Plan(std::span<const TensorSpec> inputs,
                                                      const Environment& environment) const;

 private:
  struct Entry {
    std::shared_ptr<const Program> program;
    MemoryCharge charge;  // What the program is too small to have charged itself.
  };

  void Keep(std::shared_ptr<const Program> program) const;

  const std::shared_ptr<const Graph> graph_;
  const AccountPtr account_;
  mutable std::mutex mutex_;
  mutable std::vector<Entry> cache_;  // The most recently used first.
};

}  // namespace tensord
