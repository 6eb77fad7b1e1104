// Circular functions and their inverses, in radians.

#include <cmath>
#include <complex>

#include "kernels/elementwise/op.h"

// For each instruction set, from here on.
#include "kernels/core/simd.h"
//
#include "kernels/elementwise/loops-inl.h"
#include "kernels/elementwise/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE {
namespace {

struct Periodic {
  template <Float32Tag D>
  static Mask<D> IsRare(D d, Vec<D> x) {
    return hn::Gt(hn::Abs(x), Splat(d, math::kMaxReducibleAngle));
  }
};

struct Sin : Periodic {
  static constexpr OpInfo kInfo = {.name = "Sin",
                                   .doc = "Sine.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 3,
                                   .nanoseconds = 0.3};
  static Complex64 Scalar(Complex64 z) { return std::sin(z); }
  static double Scalar(double x) { return std::sin(x); }
  template <Float32Tag D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return hn::Xor(math::ShiftedSin<0>(d, hn::Abs(x)), hn::And(x, hn::SignBit(d)));
  }
  template <Float64Tag D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return sleef::Sin(d, x);
  }
};

struct Cos : Periodic {
  static constexpr OpInfo kInfo = {.name = "Cos",
                                   .doc = "Cosine.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 3,
                                   .nanoseconds = 0.3};
  static Complex64 Scalar(Complex64 z) { return std::cos(z); }
  static double Scalar(double x) { return std::cos(x); }
  template <Float32Tag D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return math::ShiftedSin<1>(d, hn::Abs(x));
  }
  template <Float64Tag D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return sleef::Cos(d, x);
  }
};

struct Tan {
  static constexpr OpInfo kInfo = {.name = "Tan",
                                   .doc = "Tangent.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 4,
                                   .nanoseconds = 2};
  static Complex64 Scalar(Complex64 z) { return std::tan(z); }
  static double Scalar(double x) { return std::tan(x); }
  // TensorFlow.js's tests expect the nearest float32 even near a pole.
  template <Float32Tag D>
  static Vec<D> Vector(D d, Vec<D> x) {
    const hn::Repartition<double, D> wide;
    return Narrow(d, sleef::Tan(wide, WidenLower(d, x)), sleef::Tan(wide, WidenUpper(d, x)));
  }
  template <Float64Tag D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return sleef::Tan(d, x);
  }
};

struct Asin {
  static constexpr OpInfo kInfo = {.name = "Asin",
                                   .doc = "Inverse sine. An input beyond -1 or 1 gives NaN.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 4,
                                   .nanoseconds = 0.6};
  static Complex64 Scalar(Complex64 z) { return std::asin(z); }
  static double Scalar(double x) { return std::asin(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return sleef::Asin(d, x);
  }
};

struct Acos {
  static constexpr OpInfo kInfo = {.name = "Acos",
                                   .doc = "Inverse cosine. An input beyond -1 or 1 gives NaN.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 4,
                                   .nanoseconds = 0.6};
  static Complex64 Scalar(Complex64 z) { return std::acos(z); }
  static double Scalar(double x) { return std::acos(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return sleef::Acos(d, x);
  }
};

struct Atan {
  static constexpr OpInfo kInfo = {.name = "Atan",
                                   .doc = "Inverse tangent.",
                                   .types = kWideFloats | kComplexes,
                                   .max_ulp = 4,
                                   .nanoseconds = 0.6};
  static Complex64 Scalar(Complex64 z) { return std::atan(z); }
  static double Scalar(double x) { return std::atan(x); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return sleef::Atan(d, x);
  }
};

struct Atan2 {
  static constexpr OpInfo kInfo = {.name = "Atan2",
                                   .doc = "The angle of the point (b, a), from -pi to pi.",
                                   .inputs = kBinary,
                                   .max_ulp = 4,
                                   .nanoseconds = 1};
  static double Scalar(double a, double b) { return std::atan2(a, b); }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> a, Vec<D> b) {
    return sleef::Atan2(d, a, b);
  }
};

std::span<const Op> Ops() { return OpList<Acos, Asin, Atan, Atan2, Cos, Sin, Tan>(); }

}  // namespace
}  // namespace tensord::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::elementwise {

std::span<const Op> TrigonometricOps() { return TENSORD_DISPATCH(Ops)(); }

}  // namespace tensord::elementwise
#endif
