// Graphs from their messages.

#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "kernels/core/registry.h"
#include "kernels/core/run_context.h"
#include "proto/payloads.h"
#include "server/engine/graph.h"
#include "tensord/v1/compute.pb.h"

namespace tensord {

inline constexpr int kGraphFormatVersion = 1;

// The most that DecodeGraph charges, with constants that one value fills. Allocates nothing.
int64_t GraphBytes(const v1::Graph& proto, const Payloads& payloads);

// Checks every node, whether an output needs it or not, and puts the nodes in an order to run them.
// The result's inputs are `input_names`, in that order. If the graph declares inputs, they must be
// those.
absl::StatusOr<Graph> DecodeGraph(const v1::Graph& proto, const Payloads& payloads,
                                  std::span<const std::string_view> input_names,
                                  const Registry& registry, const Environment& environment);

}  // namespace tensord
