// Exponentials, logarithms and powers, and the functions that are built on them.

#include <cmath>
#include <complex>
#include <concepts>
#include <type_traits>

#include "kernels/elementwise/op.h"

// For each instruction set, from here on.
#include "kernels/core/simd.h"
//
#include "kernels/elementwise/loops-inl.h"
#include "kernels/elementwise/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE {
namespace {

// The lanes where e^|x| is near the end of the range, or beyond it.
template <class D>
HWY_INLINE Mask<D> HasHugeExp(D d, Vec<D> x) {
  return hn::Gt(hn::Abs(x), Splat(d, Float32Tag<D> ? 87 : 708));
}

// The lanes where x² may overflow.
template <class D>
HWY_INLINE Mask<D> HasHugeSquare(D d, Vec<D> x) {
  return hn::Gt(hn::Abs(x), Splat(d, Float32Tag<D> ? 0x1p62 : 0x1p510));
}

struct Exp {
  static constexpr OpInfo kInfo = {.name = "Exp",
                                   .doc = "e to the power x.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 2,
                                   .nanoseconds = 0.25};
  static Complex64 Scalar(Complex64 z) { return std::exp(z); }
  static double Scalar(double x) { return std::exp(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return math::Exp(d, x);
  }
  // SLEEF overflows a little early.
  template <Float64Tag D>
  static Mask<D> IsRare(D d, Vec<D> x) {
    return hn::Gt(x, Splat(d, 709));
  }
};

struct Expm1 {
  static constexpr OpInfo kInfo = {.name = "Expm1",
                                   .doc = "Exp(x) - 1, accurate near 0.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 2,
                                   .nanoseconds = 0.3};
  static Complex64 Scalar(Complex64 z) {
    const std::complex<double> wide = z;
    return Complex64(std::abs(wide) < 1e-4 ? wide + wide * wide / 2.0 : std::exp(wide) - 1.0);
  }
  static double Scalar(double x) { return std::expm1(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return hn::CopySign(math::Expm1OfModerate(d, AtLeast(x, Splat(d, -40))), x);
  }
  template <class D>
  static Mask<D> IsRare(D d, Vec<D> x) {
    return HasHugeExp(d, AtLeast(x, hn::Zero(d)));
  }
};

struct Log {
  static constexpr OpInfo kInfo = {
      .name = "Log",
      .doc = "Natural logarithm. Zero gives -inf; a negative input gives NaN.",
      .types = kWideFloats | kComplexes,
      .max_ulp = 2,
      .nanoseconds = 0.25};
  static Complex64 Scalar(Complex64 z) { return std::log(z); }
  static double Scalar(double x) { return std::log(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return math::Log(d, x);
  }
};

struct Log1p {
  static constexpr OpInfo kInfo = {.name = "Log1p",
                                   .doc = "Log(1 + x), accurate near 0.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 3,
                                   .nanoseconds = 0.4};
  static Complex64 Scalar(Complex64 z) {
    const std::complex<double> wide = z;
    return Complex64(std::abs(wide) < 1e-4 ? wide - wide * wide / 2.0 : std::log(wide + 1.0));
  }
  static double Scalar(double x) { return std::log1p(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return math::Log1p(d, x);
  }
};

struct Pow {
  static constexpr OpInfo kInfo = {
      .name = "Pow",
      .doc = "a to the power b. For integers, a negative b truncates the result toward zero.",
      .inputs = kBinary,
      .types = kWideReals | kUint64s,
      .max_ulp = 2,
      .nanoseconds = 1.5};
  static double Scalar(double a, double b) { return std::pow(a, b); }
  template <std::integral T>
  static T Scalar(T a, T b) {
    if (b < 0 && a != 1 && a != -1) return 0;
    using Unsigned = std::make_unsigned_t<T>;
    Unsigned result = 1;
    auto square = static_cast<Unsigned>(a);
    for (T bits = b < 0 ? b & 1 : b; bits != 0; bits >>= 1, square *= square) {
      result *= (bits & 1) != 0 ? square : 1;
    }
    return static_cast<T>(result);
  }
  template <FloatTag D>
  static Vec<D> Vector(D d, Vec<D> a, Vec<D> b) {
    // Squares are common enough to be worth a shortcut.
    const Mask<D> is_square = hn::Eq(b, Splat(d, 2));
    if (hn::AllFalse(d, is_square)) return math::Pow(d, a, b);
    const Vec<D> square = hn::Mul(a, a);
    return hn::AllTrue(d, is_square) ? square
                                     : hn::IfThenElse(is_square, square, math::Pow(d, a, b));
  }
  template <Float32Tag D>
  static Mask<D> IsRare(D, Vec<D> a, Vec<D> b) {
    return hn::Not(hn::IsFinite(hn::Add(a, b)));
  }
  // SLEEF's overflows a little too early.
  template <Float64Tag D>
  static Mask<D> IsDoubtful(D, Vec<D> y) {
    return hn::Not(hn::IsFinite(y));
  }
};

struct Erf {
  static constexpr OpInfo kInfo = {
      .name = "Erf", .doc = "The error function.", .max_ulp = 2, .nanoseconds = 0.5};
  static double Scalar(double x) { return std::erf(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return math::Erf(d, x);
  }
};

struct Sinh {
  static constexpr OpInfo kInfo = {.name = "Sinh",
                                   .doc = "Hyperbolic sine.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 4,
                                   .nanoseconds = 0.5};
  static Complex64 Scalar(Complex64 z) { return std::sinh(z); }
  static double Scalar(double x) { return std::sinh(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    // (t + t / (t + 1)) / 2 with t = e^|x| - 1.
    const Vec<D> t = math::Expm1OfModerate(d, hn::Abs(x));
    const Vec<D> sum = hn::Add(t, hn::Div(t, hn::Add(t, Splat(d, 1))));
    return hn::CopySignToAbs(hn::Mul(sum, Splat(d, 0.5)), x);
  }
  template <class D>
  static Mask<D> IsRare(D d, Vec<D> x) {
    return HasHugeExp(d, x);
  }
};

struct Cosh {
  static constexpr OpInfo kInfo = {.name = "Cosh",
                                   .doc = "Hyperbolic cosine.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 3,
                                   .nanoseconds = 0.5};
  static Complex64 Scalar(Complex64 z) { return std::cosh(z); }
  static double Scalar(double x) { return std::cosh(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    const Vec<D> e = math::Exp(d, hn::Abs(x));
    return hn::MulAdd(e, Splat(d, 0.5), hn::Div(Splat(d, 0.5), e));
  }
  template <class D>
  static Mask<D> IsRare(D d, Vec<D> x) {
    return HasHugeExp(d, x);
  }
};

struct Tanh {
  static constexpr OpInfo kInfo = {.name = "Tanh",
                                   .doc = "Hyperbolic tangent.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 4,
                                   .nanoseconds = 0.4};
  static Complex64 Scalar(Complex64 z) { return std::tanh(z); }
  static double Scalar(double x) { return std::tanh(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return math::Tanh(d, x);
  }
};

struct Asinh {
  static constexpr OpInfo kInfo = {.name = "Asinh",
                                   .doc = "Inverse hyperbolic sine.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 4,
                                   .nanoseconds = 1};
  static Complex64 Scalar(Complex64 z) { return std::asinh(z); }
  static double Scalar(double x) { return std::asinh(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    // log1p(|x| + x² / (1 + sqrt(1 + x²))).
    const Vec<D> a = hn::Abs(x);
    const Vec<D> root = hn::Sqrt(hn::MulAdd(a, a, Splat(d, 1)));
    const Vec<D> sum = hn::MulAdd(a, hn::Div(a, hn::Add(root, Splat(d, 1))), a);
    return hn::CopySignToAbs(math::Log1p(d, sum), x);
  }
  template <class D>
  static Mask<D> IsRare(D d, Vec<D> x) {
    return HasHugeSquare(d, x);
  }
};

struct Acosh {
  static constexpr OpInfo kInfo = {.name = "Acosh",
                                   .doc = "Inverse hyperbolic cosine. An input below 1 gives NaN.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 4,
                                   .nanoseconds = 0.8};
  static Complex64 Scalar(Complex64 z) { return std::acosh(z); }
  static double Scalar(double x) { return std::acosh(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    // log1p(t + sqrt(t² + 2t)) with t = x - 1.
    const Vec<D> t = hn::Sub(x, Splat(d, 1));
    const Vec<D> y = math::Log1p(d, hn::Add(t, hn::Sqrt(hn::MulAdd(t, t, hn::Add(t, t)))));
    return hn::IfThenElse(hn::Lt(t, hn::Zero(d)), hn::NaN(d), y);
  }
  template <class D>
  static Mask<D> IsRare(D d, Vec<D> x) {
    return HasHugeSquare(d, x);
  }
};

struct Atanh {
  static constexpr OpInfo kInfo = {
      .name = "Atanh",
      .doc = "Inverse hyperbolic tangent. An input beyond -1 or 1 gives NaN.",
      .types = kWideFloats | kComplexes,
      .max_ulp = 4,
      .nanoseconds = 0.7};
  static Complex64 Scalar(Complex64 z) { return std::atanh(z); }
  static double Scalar(double x) { return std::atanh(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    // log1p(2|x| / (1 - |x|)) / 2.
    const Vec<D> a = hn::Abs(x);
    const Vec<D> y = math::Log1p(d, hn::Div(hn::Add(a, a), hn::Sub(Splat(d, 1), a)));
    return hn::CopySignToAbs(hn::Mul(y, Splat(d, 0.5)), x);
  }
};

std::span<const Op> Ops() {
  return OpList<Acosh, Asinh, Atanh, Cosh, Erf, Exp, Expm1, Log, Log1p, Pow, Sinh, Tanh>();
}

}  // namespace
}  // namespace tensord::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::elementwise {

std::span<const Op> ExponentialOps() { return TENSORD_DISPATCH(Ops)(); }

}  // namespace tensord::elementwise
#endif
