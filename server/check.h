#pragma once

#include <string>

#include "absl/status/statusor.h"
#include "server/options.h"

namespace tensord {

// Loads the model `options.check` as a server would, and describes its inputs and outputs.
absl::StatusOr<std::string> CheckModel(const Options& options);

}  // namespace tensord
