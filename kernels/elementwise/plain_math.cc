// Functions that the array API standard has and models do not use, so they have no vector form.

#include <algorithm>
#include <cmath>
#include <complex>
#include <concepts>
#include <numbers>

#include "kernels/elementwise/op.h"

// For each instruction set, from here on.
#include "kernels/core/simd.h"
//
#include "kernels/elementwise/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE {
namespace {

struct CopySign {
  static constexpr OpInfo kInfo = {
      .name = "CopySign", .doc = "a with the sign of b.", .inputs = kBinary, .nanoseconds = 1};
  static double Scalar(double a, double b) { return std::copysign(a, b); }
};

struct Hypot {
  static constexpr OpInfo kInfo = {.name = "Hypot",
                                   .doc = "Sqrt(a * a + b * b), without overflow on the way.",
                                   .inputs = kBinary,
                                   .max_ulp = 1,
                                   .nanoseconds = 8};
  static double Scalar(double a, double b) { return std::hypot(a, b); }
};

struct Log10 {
  static constexpr OpInfo kInfo = {.name = "Log10",
                                   .doc = "The logarithm to base 10.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 1,
                                   .nanoseconds = 10};
  static Complex64 Scalar(Complex64 z) { return std::log10(z); }
  static double Scalar(double x) { return std::log10(x); }
};

struct Log2 {
  static constexpr OpInfo kInfo = {.name = "Log2",
                                   .doc = "The logarithm to base 2.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 1,
                                   .nanoseconds = 6};
  static Complex64 Scalar(Complex64 z) { return std::log(z) / std::numbers::ln2_v<float>; }
  static double Scalar(double x) { return std::log2(x); }
};

struct LogAddExp {
  static constexpr OpInfo kInfo = {.name = "LogAddExp",
                                   .doc = "Log(Exp(a) + Exp(b)), without overflow on the way.",
                                   .inputs = kBinary,
                                   .max_ulp = 1,
                                   .nanoseconds = 20};
  static double Scalar(double a, double b) {
    return a == b ? a + std::numbers::ln2 : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
  }
};

struct NextAfter {
  static constexpr OpInfo kInfo = {.name = "NextAfter",
                                   .doc = "The next number after a, toward b.",
                                   .inputs = kBinary,
                                   .only_these_types = true,
                                   .nanoseconds = 4};
  template <class T>
  static T Scalar(T a, T b) {
    return std::nextafter(a, b);
  }
};

struct SignBit {
  static constexpr OpInfo kInfo = {
      .name = "SignBit", .doc = "Whether the sign of x is set, as it is for -0.", .nanoseconds = 1};
  template <class T>
  static bool Scalar(T x) {
    return std::signbit(x);
  }
};

struct Trunc {
  static constexpr OpInfo kInfo = {.name = "Trunc",
                                   .doc = "Rounds toward zero.",
                                   .types = kWideReals | kUint64s,
                                   .nanoseconds = 1};
  template <class T>
  static T Scalar(T x) {
    if constexpr (std::floating_point<T>)
      return std::trunc(x);
    else
      return x;
  }
};

std::span<const Op> Ops() {
  return OpList<CopySign, Hypot, Log10, Log2, LogAddExp, NextAfter, SignBit, Trunc>();
}

}  // namespace
}  // namespace tensord::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::elementwise {

std::span<const Op> PlainMathOps() { return TENSORD_DISPATCH(Ops)(); }

}  // namespace tensord::elementwise
#endif
