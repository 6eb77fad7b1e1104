// Arithmetic and rounding.

#include <cmath>
#include <complex>
#include <concepts>
#include <limits>
#include <type_traits>

#include "kernels/elementwise/op.h"

// For each instruction set, from here on.
#include "kernels/core/simd.h"
//
#include "kernels/elementwise/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE {
namespace {

// `x` in a type whose arithmetic wraps.
template <class T>
auto Modular(T x) {
  if constexpr (std::signed_integral<T>) {
    return static_cast<std::make_unsigned_t<T>>(x);
  } else {
    return x;
  }
}

struct Add {
  static constexpr OpInfo kInfo = {.name = "Add",
                                   .doc = "a + b. On bools, or.",
                                   .inputs = kBinary,
                                   .types = kWideReals | kUint64s | kBools | kComplexes};
  template <class T>
  static T Scalar(T a, T b) {
    return static_cast<T>(Modular(a) + Modular(b));
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> a, Vec<D> b) {
    return BoolTag<D> ? hn::Or(a, b) : hn::Add(a, b);
  }
};

struct Sub {
  static constexpr OpInfo kInfo = {.name = "Sub",
                                   .doc = "a - b.",
                                   .inputs = kBinary,
                                   .types = kWideReals | kUint64s | kComplexes};
  template <class T>
  static T Scalar(T a, T b) {
    return static_cast<T>(Modular(a) - Modular(b));
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::Sub(a, b);
  }
};

struct Multiply {
  static constexpr OpInfo kInfo = {.name = "Multiply",
                                   .doc = "a * b. On bools, and.",
                                   .inputs = kBinary,
                                   .types = kWideReals | kUint64s | kBools | kComplexes};
  template <class T>
  static T Scalar(T a, T b) {
    return static_cast<T>(Modular(a) * Modular(b));
  }
  static bool Scalar(bool a, bool b) { return a && b; }
  static Complex64 Scalar(Complex64 a, Complex64 b) {
    // The products are exact in float64, so their sums lose nothing by cancelling.
    const double real = a.real();
    const double imag = a.imag();
    return {static_cast<float>(real * b.real() - imag * b.imag()),
            static_cast<float>(real * b.imag() + imag * b.real())};
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> a, Vec<D> b) {
    if constexpr (BoolTag<D>) {
      return hn::And(a, b);
    } else {
      return hn::Mul(a, b);
    }
  }
};

struct Square {
  static constexpr OpInfo kInfo = {
      .name = "Square", .doc = "x * x.", .types = kWideReals | kUint64s | kComplexes};
  static Complex64 Scalar(Complex64 z) { return Multiply::Scalar(z, z); }
  template <class T>
  static T Scalar(T x) {
    return Multiply::Scalar(x, x);
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> x) {
    return hn::Mul(x, x);
  }
};

struct SquaredDifference {
  static constexpr OpInfo kInfo = {.name = "SquaredDifference",
                                   .doc = "(a - b) * (a - b).",
                                   .inputs = kBinary,
                                   .types = kWideReals};
  template <class T>
  static T Scalar(T a, T b) {
    return Square::Scalar(Sub::Scalar(a, b));
  }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> a, Vec<D> b) {
    return Square::Vector(d, hn::Sub(a, b));
  }
};

struct Neg {
  static constexpr OpInfo kInfo = {
      .name = "Neg", .doc = "-x.", .types = kWideReals | kUint64s | kComplexes};
  static Complex64 Scalar(Complex64 z) { return -z; }
  template <class T>
  static T Scalar(T x) {
    return static_cast<T>(-Modular(x));
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> x) {
    return hn::Neg(x);
  }
};

struct Abs {
  static constexpr OpInfo kInfo = {.name = "Abs",
                                   .doc = "Absolute value. The lowest integer wraps to itself.",
                                   .types = kWideReals | kUint64s};
  template <std::floating_point T>
  static T Scalar(T x) {
    return std::abs(x);
  }
  template <std::integral T>
  static T Scalar(T x) {
    return x < 0 ? Neg::Scalar(x) : x;
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> x) {
    return hn::Abs(x);
  }
};

struct Sign {
  static constexpr OpInfo kInfo = {.name = "Sign",
                                   .doc = "1 if x > 0, -1 if x < 0, else 0, for NaN too.",
                                   .types = kWideReals | kUint64s};
  template <class T>
  static T Scalar(T x) {
    return static_cast<T>(int{x > 0} - int{x < 0});
  }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return hn::IfThenElse(hn::Gt(x, hn::Zero(d)), Splat(d, 1),
                          hn::IfThenElseZero(hn::Lt(x, hn::Zero(d)), Splat(d, -1)));
  }
};

struct Minimum {
  static constexpr OpInfo kInfo = {
      .name = "Minimum",
      .doc = "The lesser of a and b, or NaN if either is NaN. -0 is less than 0.",
      .inputs = kBinary,
      .types = kWideReals | kUint64s | kBools};
  template <class T>
  static T Scalar(T a, T b) {
    return a < b || std::isnan(a) || (a == b && std::signbit(a)) ? a : b;
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> a, Vec<D> b) {
    // The two orders differ only for zeros and NaN, where a set bit should win.
    return FloatTag<D> ? hn::Or(AtMost(a, b), AtMost(b, a)) : hn::Min(a, b);
  }
};

struct Maximum {
  static constexpr OpInfo kInfo = {
      .name = "Maximum",
      .doc = "The greater of a and b, or NaN if either is NaN. 0 is greater than -0.",
      .inputs = kBinary,
      .types = kWideReals | kUint64s | kBools};
  template <class T>
  static T Scalar(T a, T b) {
    return a > b || std::isnan(a) || (a == b && std::signbit(b)) ? a : b;
  }
  template <class D>
  static Vec<D> Vector([[maybe_unused]] D d, Vec<D> a, Vec<D> b) {
    if constexpr (FloatTag<D>) {
      // As in Minimum, except that a clear sign bit wins.
      const Vec<D> first = AtLeast(a, b);
      const Vec<D> second = AtLeast(b, a);
      return hn::Xor(hn::Or(first, second), hn::And(hn::Xor(first, second), hn::SignBit(d)));
    } else {
      return hn::Max(a, b);
    }
  }
};

struct RealDiv {
  static constexpr OpInfo kInfo = {.name = "RealDiv",
                                   .doc = "a / b, as a float.",
                                   .inputs = kBinary,
                                   .types = kWideFloats | kComplexes,
                                   .nanoseconds = 0.2};
  static Complex64 Scalar(Complex64 a, Complex64 b) { return a / b; }
  template <class T>
  static T Scalar(T a, T b) {
    return a / b;
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::Div(a, b);
  }
};

struct Reciprocal {
  static constexpr OpInfo kInfo = {
      .name = "Reciprocal", .doc = "1 / x.", .types = kWideFloats | kComplexes, .nanoseconds = 0.2};
  static Complex64 Scalar(Complex64 z) { return 1.0F / z; }
  template <class T>
  static T Scalar(T x) {
    return 1 / x;
  }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return hn::Div(Splat(d, 1), x);
  }
};

struct Sqrt {
  static constexpr OpInfo kInfo = {.name = "Sqrt",
                                   .doc = "Square root. A negative input gives NaN.",
                                   .types = kWideFloats | kComplexes,
                                   .nanoseconds = 0.3};
  static Complex64 Scalar(Complex64 z) { return std::sqrt(z); }
  template <class T>
  static T Scalar(T x) {
    return std::sqrt(x);
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> x) {
    return hn::Sqrt(x);
  }
};

struct Rsqrt {
  static constexpr OpInfo kInfo = {
      .name = "Rsqrt", .doc = "1 / Sqrt(x).", .max_ulp = 2, .nanoseconds = 0.5};
  static double Scalar(double x) { return 1 / std::sqrt(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return hn::Div(Splat(d, 1), hn::Sqrt(x));
  }
};

struct FloorDiv {
  static constexpr OpInfo kInfo = {
      .name = "FloorDiv",
      .doc = "a / b, rounded down. Dividing an integer by zero is an error.",
      .inputs = kBinary,
      .types = kWideReals | kUint64s,
      .divides = true,
      .max_ulp = 2,
      .nanoseconds = 0.5};
  template <std::integral T>
  static T Scalar(T a, T b) {
    if (std::cmp_equal(b, -1)) return Neg::Scalar(a);  // The lowest integer would trap.
    return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
  }
  static double Scalar(double a, double b) {
    if (std::isinf(a) && b != 0) return std::numeric_limits<double>::quiet_NaN();  // As Mod is.
    if (std::isinf(b) && a * b < 0) return -1;
    // The quotient may have been rounded up to a whole number: the remainder's sign tells.
    const double quotient = std::floor(a / b);
    const double remainder = std::fma(-quotient, b, a);
    return (b < 0 ? -remainder : remainder) < 0 ? quotient - 1 : quotient;
  }
  template <FloatTag D>
  static Vec<D> Vector(D d, Vec<D> a, Vec<D> b) {
    const Vec<D> quotient = hn::Floor(hn::Div(a, b));
    const Vec<D> remainder = hn::NegMulAdd(quotient, b, a);
    const auto too_high = hn::Lt(hn::Xor(remainder, hn::And(b, hn::SignBit(d))), hn::Zero(d));
    return hn::IfThenElse(too_high, hn::Sub(quotient, Splat(d, 1)), quotient);
  }
  template <Int32Tag D>
  static Vec<D> Vector(D d, Vec<D> a, Vec<D> b) {
    const Vec<D> quotient = Narrow(d, hn::Floor(hn::Div(WidenLower(d, a), WidenLower(d, b))),
                                   hn::Floor(hn::Div(WidenUpper(d, a), WidenUpper(d, b))));
    return hn::IfThenElse(hn::Eq(b, Splat(d, -1)), hn::Neg(a), quotient);
  }
  template <FloatTag D>
  static Mask<D> IsRare(D, Vec<D> a, Vec<D> b) {
    return hn::Or(hn::IsInf(a), hn::IsInf(b));
  }
};

struct Mod {
  static constexpr OpInfo kInfo = {
      .name = "Mod",
      .doc =
          "The remainder of FloorDiv, which has the sign of b. An integer b of zero is an error.",
      .inputs = kBinary,
      .types = kWideReals | kUint64s,
      .divides = true,
      .max_ulp = 1,
      .nanoseconds = 0.6};
  template <std::integral T>
  static T Scalar(T a, T b) {
    return Sub::Scalar(a, Multiply::Scalar(FloorDiv::Scalar(a, b), b));
  }
  static double Scalar(double a, double b) {
    const double remainder = std::fmod(a, b);
    if (remainder == 0) return std::copysign(0.0, b);
    return (remainder < 0) != (b < 0) ? remainder + b : remainder;
  }
  template <FloatTag D>
  static Vec<D> Vector(D d, Vec<D> a, Vec<D> b) {
    return hn::CopySign(hn::NegMulAdd(FloorDiv::Vector(d, a, b), b, a), b);
  }
  template <Int32Tag D>
  static Vec<D> Vector(D d, Vec<D> a, Vec<D> b) {
    return hn::Sub(a, hn::Mul(FloorDiv::Vector(d, a, b), b));
  }
  // Where the quotient has too many digits to be exact.
  template <FloatTag D>
  static Mask<D> IsRare(D d, Vec<D> a, Vec<D> b) {
    const Vec<D> epsilon = Splat(d, std::numeric_limits<hn::TFromD<D>>::epsilon());
    return hn::Or(hn::Gt(hn::Mul(hn::Abs(a), epsilon), hn::Abs(b)), hn::IsInf(b));
  }
};

struct Floor {
  static constexpr OpInfo kInfo = {
      .name = "Floor", .doc = "Rounds down.", .types = kWideReals | kUint64s};
  template <class T>
  static T Scalar(T x) {
    return std::integral<T> ? x : static_cast<T>(std::floor(x));
  }
  template <FloatTag D>
  static Vec<D> Vector(D, Vec<D> x) {
    return hn::Floor(x);
  }
};

struct Ceil {
  static constexpr OpInfo kInfo = {
      .name = "Ceil", .doc = "Rounds up.", .types = kWideReals | kUint64s};
  template <class T>
  static T Scalar(T x) {
    return std::integral<T> ? x : static_cast<T>(std::ceil(x));
  }
  template <FloatTag D>
  static Vec<D> Vector(D, Vec<D> x) {
    return hn::Ceil(x);
  }
};

struct Round {
  static constexpr OpInfo kInfo = {
      .name = "Round",
      .doc = "Rounds to the nearest whole number, and halves to the even one.",
      .types = kWideReals | kUint64s};
  template <class T>
  static T Scalar(T x) {
    return std::integral<T> ? x : static_cast<T>(std::rint(x));
  }
  template <FloatTag D>
  static Vec<D> Vector(D, Vec<D> x) {
    return hn::Round(x);
  }
};

struct TruncateDiv {
  static constexpr OpInfo kInfo = {
      .name = "TruncateDiv",
      .doc = "a / b, rounded toward zero. Dividing by zero is an error.",
      .inputs = kBinary,
      .types = kWideIntegers | kUint64s,
      .divides = true,
      .nanoseconds = 0.5,
      .example = "a=int32:[7,-7] b=int32:2"};
  template <class T>
  static T Scalar(T a, T b) {
    if constexpr (std::is_signed_v<T>) {
      if (b == -1) return Neg::Scalar(a);
    }
    return a / b;
  }
};

struct TruncateMod {
  static constexpr OpInfo kInfo = {
      .name = "TruncateMod",
      .doc = "The remainder that has the sign of a, as C's fmod. An integer b of zero is an error.",
      .inputs = kBinary,
      .types = kWideReals | kUint64s,
      .divides = true,
      .nanoseconds = 5};
  template <std::integral T>
  static T Scalar(T a, T b) {
    return Sub::Scalar(a, Multiply::Scalar(TruncateDiv::Scalar(a, b), b));
  }
  static double Scalar(double a, double b) { return std::fmod(a, b); }
};

std::span<const Op> Ops() {
  return OpList<Abs, Add, Ceil, Floor, FloorDiv, Maximum, Minimum, Mod, Multiply, Neg, RealDiv,
                Reciprocal, Round, Rsqrt, Sign, Sqrt, Square, SquaredDifference, Sub, TruncateDiv,
                TruncateMod>();
}

}  // namespace
}  // namespace tensord::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::elementwise {

std::span<const Op> ArithmeticOps() { return TENSORD_DISPATCH(Ops)(); }

}  // namespace tensord::elementwise
#endif
