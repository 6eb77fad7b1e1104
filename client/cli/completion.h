#pragma once

#include <span>
#include <string_view>

namespace tensord::cli {

// Prints what the last word of `typed` may become, one on each line. Never fails: the shell would
// show the error in the middle of the command.
void Complete(std::string_view typed, std::span<const std::string_view> commands);

}  // namespace tensord::cli
