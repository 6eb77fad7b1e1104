#pragma once

#include "absl/status/statusor.h"
#include "server/options.h"

namespace tensord {

// Reads each setting from its flag, else from TENSORD_<NAME>, else takes its default. Exits for
// --help, --version and flags that do not parse.
absl::StatusOr<Options> ParseFlags(int argc, char** argv);

}  // namespace tensord
