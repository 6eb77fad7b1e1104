// One element of a numeric tensor, to and from text.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kernels/core/dtype.h"

namespace tensord {

// true or false, in any case.
std::optional<bool> ParseBool(std::string_view word);

// False if `word` is no value that `dtype`, one of kNumbers, can hold.
bool ParseNumericElement(std::string_view word, DType dtype, void* element);

std::string FormatNumericElement(DType dtype, const void* element);

}  // namespace tensord
