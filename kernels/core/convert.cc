#include "kernels/core/convert.h"

#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "kernels/core/convert_vectors.h"

namespace tensord {
namespace {

template <class T>
constexpr bool kIsNarrowFloat = std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>;

// A float that a 16-bit float is rounded from as if from `value` itself.
template <class Wide>
float RoundToOdd(Wide value) {
  const auto nearest = static_cast<float>(value);
  if (nearest == value || std::isnan(nearest)) return nearest;
  const uint32_t toward_zero =
      std::bit_cast<uint32_t>(nearest) - (std::abs(nearest) > std::abs(value) ? 1 : 0);
  return std::bit_cast<float>(toward_zero | 1);
}

template <class Integer, class Float>
Integer Saturate(Float value) {
  using Limits = std::numeric_limits<Integer>;
  if (value <= static_cast<Float>(Limits::min())) return Limits::min();
  if (value >= static_cast<Float>(Limits::max())) return Limits::max();
  return std::isnan(value) ? 0 : static_cast<Integer>(value);
}

template <class To, class From>
To ConvertOne(From value) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (kIsNarrowFloat<From>) {
    return ConvertOne<To>(value.ToFloat());
  } else if constexpr (std::is_same_v<From, Complex64>) {
    return ConvertOne<To>(value.real());
  } else if constexpr (std::is_same_v<To, Complex64>) {
    return Complex64(static_cast<float>(value));
  } else if constexpr (kIsNarrowFloat<To>) {
    using Exact = std::conditional_t<std::is_floating_point_v<From>, From, long double>;
    return To::From(RoundToOdd(static_cast<Exact>(value)));
  } else if constexpr (std::is_same_v<To, bool>) {
    return value != 0;
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return Saturate<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <class From, class To>
void ConvertAll(const From* __restrict source, To* __restrict target, int64_t count) {
  if constexpr (!std::is_same_v<From, StringElement> && !std::is_same_v<To, StringElement>) {
    for (int64_t i = 0; i < count; ++i) target[i] = ConvertOne<To>(source[i]);
  }
}

}  // namespace

void ConvertElements(DType from, const void* source, DType to, void* target, int64_t count) {
  if (ConvertInVectors(from, source, to, target, count)) return;
  VisitDType(from, [&]<class From>(std::type_identity<From>) {
    VisitDType(to, [&]<class To>(std::type_identity<To>) {
      ConvertAll(static_cast<const From*>(source), static_cast<To*>(target), count);
    });
  });
}

}  // namespace tensord
