#include "kernels/core/number_text.h"

#include <array>
#include <charconv>
#include <cmath>
#include <system_error>

#include "absl/strings/charconv.h"

namespace tensord {
namespace {

std::string_view WithoutPlus(std::string_view text) {
  return text.starts_with('+') && !text.starts_with("+-") ? text.substr(1) : text;
}

template <class Float>
std::optional<Float> Parse(std::string_view text) {
  text = WithoutPlus(text);
  const char* end = text.data() + text.size();
  Float value = 0;
  // Unlike the standard's, this one tells underflow from overflow.
  const absl::from_chars_result result = absl::from_chars(text.data(), end, value);
  const bool underflows = result.ec == std::errc::result_out_of_range && std::abs(value) < 1;
  if (result.ptr != end || (result.ec != std::errc() && !underflows)) return std::nullopt;
  return value;
}

template <class Float>
std::string Format(Float value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value < 0 ? "-Infinity" : "Infinity";
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), value).ptr};
}

}  // namespace

std::optional<int64_t> ParseInteger(std::string_view text) {
  text = WithoutPlus(text);
  const char* end = text.data() + text.size();
  int64_t value = 0;
  const std::from_chars_result result = std::from_chars(text.data(), end, value);
  if (result.ptr != end || result.ec != std::errc()) return std::nullopt;
  return value;
}

std::optional<float> ParseFloat(std::string_view text) { return Parse<float>(text); }
std::optional<double> ParseDouble(std::string_view text) { return Parse<double>(text); }

std::optional<int64_t> ExactInteger(double value) {
  if (value != std::trunc(value) || value < -0x1p63 || value >= 0x1p63) return std::nullopt;
  return static_cast<int64_t>(value);
}

std::string FormatNumber(float value) { return Format(value); }
std::string FormatNumber(double value) { return Format(value); }

}  // namespace tensord
