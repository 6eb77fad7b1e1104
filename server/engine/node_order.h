#pragma once

#include "server/engine/graph.h"

namespace tensord {

// Puts each node after those that it reads, and otherwise keeps their order. Fails on a cycle.
absl::Status OrderNodes(Graph& graph);

}  // namespace tensord
