#pragma once

#include "server/inference/infer.pb.h"
#include "server/sessions/callable.h"

namespace tensord {

// Lets `input`, which has its spec, be decoded from `contents`.
absl::Status LocateTyped(const inference::InferTensorContents& contents, PendingInput& input);

}  // namespace tensord
