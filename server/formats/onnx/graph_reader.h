#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "proto/payloads.h"
#include "server/engine/ir/builder.h"
#include "server/formats/onnx/onnx.pb.h"
#include "server/formats/surroundings.h"

// Turns names into positions, and nodes into rows of the table of operators.
namespace tensord::onnx {

// The most graphs and function calls within each other.
inline constexpr int kMaxNesting = 24;

// Those that have no initializer.
std::vector<const file::Declaration*> FreeInputs(const file::Graph& graph);

// The model's graph, as a function of its free inputs.
absl::StatusOr<Tracer> ReadGraph(const file::Model& model, const Payloads& payloads,
                                 const Surroundings& surroundings);

}  // namespace tensord::onnx
