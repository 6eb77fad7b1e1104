#pragma once

#include "absl/status/statusor.h"
#include "server/engine/function.h"
#include "server/formats/surroundings.h"

namespace tensord::onnx {

// Reads `surroundings.file` as an ONNX model. An error lists every operator that is missing.
absl::StatusOr<Definition> DecodeOnnx(const Surroundings& surroundings);

}  // namespace tensord::onnx
