// Numbers to and from text, independent of the locale.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tensord {

// Each reads the whole of `text`, which may start with a sign, and gives nothing if the number is
// too large for the type. NaN, Infinity and inf are floats, in any case.
std::optional<int64_t> ParseInteger(std::string_view text);
std::optional<float> ParseFloat(std::string_view text);
std::optional<double> ParseDouble(std::string_view text);

// Nothing unless `value` is a whole number that fits.
std::optional<int64_t> ExactInteger(double value);

// The fewest digits that read back exactly, or NaN, Infinity or -Infinity.
std::string FormatNumber(float value);
std::string FormatNumber(double value);

}  // namespace tensord
