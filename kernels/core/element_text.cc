#include "kernels/core/element_text.h"

#include <cmath>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/convert.h"
#include "kernels/core/number_text.h"

namespace tensord {
namespace {

// Also takes "1.0" and "1e3", as far as a double holds them exactly.
std::optional<int64_t> ParseWhole(std::string_view word) {
  if (const std::optional<int64_t> integer = ParseInteger(word)) return integer;
  const std::optional<double> number = ParseDouble(word);
  return number && std::abs(*number) < 0x1p53 ? ExactInteger(*number) : std::nullopt;
}

std::optional<Complex64> ParseComplex(std::string_view word) {
  std::string_view real = word;
  std::string_view imaginary = "0";
  if (word.ends_with('j')) {
    size_t sign = word.size() - 1;
    while (sign > 0 && ((word[sign] != '+' && word[sign] != '-') || word[sign - 1] == 'e' ||
                        word[sign - 1] == 'E')) {
      --sign;
    }
    real = sign == 0 ? "0" : word.substr(0, sign);
    imaginary = word.substr(sign, word.size() - 1 - sign);
  }
  const std::optional<float> x = ParseFloat(real);
  const std::optional<float> y = ParseFloat(imaginary);
  return x && y ? std::optional(Complex64(*x, *y)) : std::nullopt;
}

template <class T>
std::optional<T> Parse(std::string_view word) {
  if constexpr (std::is_same_v<T, bool>) {
    return word == "0" || word == "1" ? word == "1" : ParseBool(word);
  } else if constexpr (std::is_integral_v<T>) {
    if (uint64_t large = 0; std::is_same_v<T, uint64_t> && absl::SimpleAtoi(ToAbsl(word), &large))
      return static_cast<T>(large);
    const std::optional<int64_t> whole = ParseWhole(word);
    return whole && std::in_range<T>(*whole) ? std::optional(static_cast<T>(*whole)) : std::nullopt;
  } else if constexpr (std::is_same_v<T, float>) {
    return ParseFloat(word);
  } else if constexpr (std::is_same_v<T, double>) {
    return ParseDouble(word);
  } else if constexpr (std::is_same_v<T, Complex64>) {
    return ParseComplex(word);
  } else {
    const std::optional<double> number = ParseDouble(word);
    if (!number) return std::nullopt;
    T narrow{};
    ConvertElements(DType::kFloat64, &*number, kDTypeOf<T>, &narrow, 1);
    if (std::isinf(narrow.ToFloat()) && !std::isinf(*number)) return std::nullopt;
    return narrow;
  }
}

template <class T>
std::string Format(T value) {
  if constexpr (std::is_same_v<T, bool>) {
    return value ? "true" : "false";
  } else if constexpr (std::is_integral_v<T>) {
    return absl::StrCat(+value);
  } else if constexpr (std::is_floating_point_v<T>) {
    return FormatNumber(value);
  } else if constexpr (std::is_same_v<T, Complex64>) {
    const std::string imaginary = FormatNumber(value.imag());
    return FormatNumber(value.real()) + (imaginary.starts_with('-') ? "" : "+") + imaginary + "j";
  } else {
    const float wide = value.ToFloat();
    if (!std::isfinite(wide)) return FormatNumber(wide);
    for (int digits = 1;; ++digits) {
      const std::string text = absl::StrFormat("%.*g", digits, wide);
      const std::optional<T> read_back = Parse<T>(text);
      if (read_back && read_back->bits == value.bits)
        return FormatNumber(ParseDouble(text).value_or(wide));
    }
  }
}

template <class Visitor>
auto VisitNumeric(DType dtype, Visitor visit) {
  return VisitOneOf<float, bool, int8_t, uint8_t, int16_t, uint16_t, int32_t, uint32_t, int64_t,
                    uint64_t, Float16, BFloat16, double, Complex64>(dtype, visit);
}

}  // namespace

std::optional<bool> ParseBool(std::string_view word) {
  if (absl::EqualsIgnoreCase(ToAbsl(word), "true")) return true;
  if (absl::EqualsIgnoreCase(ToAbsl(word), "false")) return false;
  return std::nullopt;
}

bool ParseNumericElement(std::string_view word, DType dtype, void* element) {
  return VisitNumeric(dtype, [&]<class T>(std::type_identity<T>) {
    const std::optional<T> value = Parse<T>(word);
    if (value) *static_cast<T*>(element) = *value;
    return value.has_value();
  });
}

std::string FormatNumericElement(DType dtype, const void* element) {
  return VisitNumeric(dtype, [&]<class T>(std::type_identity<T>) {
    return Format(*static_cast<const T*>(element));
  });
}

}  // namespace tensord
