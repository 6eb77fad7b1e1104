#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "server/engine/graph.h"
#include "server/engine/program.h"

namespace tensord {

// A graph that is run many times, with a bounded cache of its programs. Thread-safe.
class Function {
 public:
  // Cached programs are charged to `account`.
  Function(std::shared_ptr<const Graph> graph, AccountPtr account);

  const Graph& graph() const;

  // For each of the graph's inputs, its position in `names`. Fails on a missing, unknown or
  // repeated name.
  absl::StatusOr<absl::InlinedVector<int, 4>> Bind(std::span<const std::string_view> names) const;

  // The cached program for `inputs`, or null. Takes well under a microsecond.
  std::shared_ptr<const Program> Find(std::span<const TensorSpec> inputs) const;

  // As Find, but plans one if there is none.
  absl::StatusOr<std::shared_ptr<const Program>> Plan(std::span<const TensorSpec> inputs,
                                                      const Environment& environment) const;
};

}  // namespace tensord
