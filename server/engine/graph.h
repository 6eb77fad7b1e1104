#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "kernels/core/kernel_call.h"
#include "kernels/core/tensor.h"

namespace tensord {

inline constexpr int kMaxGraphNodes = 200'000;

// Where a value comes from.
struct ValueRef {
  enum class Source : uint8_t { kInput, kConstant, kNode };

  Source source = Source::kInput;
  int index = 0;
  int output = 0;  // For a node. Whether it has that many is known only once it is planned.
};

// Kernel calls and how they connect, with every name resolved. Shapes are not yet known.
struct Graph {
  // The graph of one call. Its inputs are the call's, in the caller's order, and its outputs are
  // all of the kernel's, under the kernel's names for them.
  static Graph OfCall(std::shared_ptr<const KernelCall> call);

  struct Input {
    std::string name;
    std::optional<DType> dtype;  // What is unset takes anything.
    std::optional<Dims> dims;    // A size of -1 takes any size.
  };
  struct Node {
    std::string name;  // If empty, errors name only the kernel.
    std::shared_ptr<const KernelCall> call;
    absl::InlinedVector<ValueRef, 2> inputs;  // In the call's flat order.
  };
  struct Output {
    std::string name;
    ValueRef value;
  };

  std::vector<Input> inputs;
  std::vector<Tensor> constants;
  std::vector<Node> nodes;      // Each after the nodes that it reads.
  std::vector<Output> outputs;  // If empty, all outputs of the last node.

  MemoryCharge bookkeeping;  // What the above takes, beyond the constants' buffers.
};

// For each of `inputs`, its position in `names`. Fails on a missing, unknown or repeated name.
absl::StatusOr<absl::InlinedVector<int, 4>> BindInputs(std::span<const Graph::Input> inputs,
                                                       std::span<const std::string_view> names);

// For long work on a graph: lets short calls by, and fails if this one is cancelled.
absl::Status Checkpoint(const Environment& environment);

// For each node, whether an output depends on it.
absl::InlinedVector<bool, 16> NeededNodes(const Graph& graph);

// `status` with `node "logits" (BatchMatMul): ` before its message, or only the kernel's name if
// the node has none. OK stays OK.
absl::Status InNode(const absl::Status& status, std::string_view node, std::string_view kernel);
absl::Status InNode(const absl::Status& status, const Graph::Node& node);

// Fails unless `position` is below `count`, which is how many outputs the node has.
absl::Status CheckOutputPosition(const Graph::Node& node, int position, size_t count);

}  // namespace tensord
