#pragma once

#include <string>
#include <string_view>

#include "kernels/core/status.h"

namespace tensord {

// The serialized Graph that a JSON file holds. Takes a byte-order mark, and bare NaN and Infinity.
absl::StatusOr<std::string> GraphJsonToBinary(std::string_view json);

}  // namespace tensord
