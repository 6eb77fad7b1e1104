// Vector math over the whole range of its arguments, infinities, NaN and subnormals included.
// Included once per SIMD target; every target that uses it has a fused multiply-add.
//
// The float32 functions that models spend their time in are written here, so that they inline into
// their loops. Their polynomials are minimax fits on the stated intervals. SLEEF supplies the rest.
#if defined(TENSORD_ELEMENTWISE_MATH_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_ELEMENTWISE_MATH_INL_H_
#undef TENSORD_ELEMENTWISE_MATH_INL_H_
#else
#define TENSORD_ELEMENTWISE_MATH_INL_H_
#endif

#include <hwy/highway.h>

#include <numbers>

#include "kernels/elementwise/primitives-inl.h"
#include "kernels/elementwise/sleef-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE::math {

// Adding this to a float32 below 2^22 rounds it to an integer, which the sum's low bits then hold.
inline constexpr double kRounder = 0x1.8p23;

template <class D>
struct Whole {
  Vec<D> n;
  Vec<D> power;  // 2^n, if that is a normal float32.
};

// The whole number nearest to x * factor.
template <Float32Tag D>
HWY_INLINE Whole<D> NearestWhole(D d, Vec<D> x, double factor) {
  const Vec<D> biased_rounder = Splat(d, kRounder + 127);
  const Vec<D> sum = hn::MulAdd(x, Splat(d, factor), biased_rounder);
  return {hn::Sub(sum, biased_rounder),
          hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToSigned<D>(), sum)))};
}

// e^x = 2^n (1 + p).
template <class D>
struct Exponential {
  Whole<D> whole;
  Vec<D> p;
};

// With x = n ln 2 + r and |r| <= ln 2 / 2, p is e^r - 1.
template <Float32Tag D>
HWY_INLINE Exponential<D> SplitExp(D d, Vec<D> x) {
  const Whole<D> whole = NearestWhole(d, x, std::numbers::log2e);
  const Vec<D> r = hn::NegMulAdd(whole.n, Splat(d, -0x1.05c61p-29),
                                 hn::NegMulAdd(whole.n, Splat(d, 0x1.62e43p-1), x));
  const Vec<D> p =
      Polynomial(d, r, 0.49999997f, 0.16666546f, 0.041667435f, 0.008366259f, 0.0013870646f);
  return {whole, hn::MulAdd(hn::Mul(r, r), p, r)};
}

// e^x for x <= 89.
template <FloatTag D>
HWY_INLINE Vec<D> ExpOfNotHuge(D d, Vec<D> x) {
  if constexpr (Float64Tag<D>) {
    return sleef::Exp(d, x);
  } else {
    if (HWY_LIKELY(hn::AllTrue(d, hn::Lt(hn::Abs(x), Splat(d, 86))))) {
      // The same bits as below, with no subnormal or infinite result to mind.
      const auto [whole, p] = SplitExp(d, x);
      return hn::MulAdd(whole.power, p, whole.power);
    }
    // Lanes that underflow to zero are set aside, since an underflow takes some CPUs 100 cycles.
    const auto vanishes = hn::Lt(x, Splat(d, -104));
    const auto [whole, p] = SplitExp(d, hn::IfThenZeroElse(vanishes, x));
    return hn::IfThenZeroElse(vanishes, TimesPowerOfTwo(d, hn::Add(p, Splat(d, 1)), whole.n));
  }
}

template <FloatTag D>
HWY_INLINE Vec<D> Exp(D d, Vec<D> x) {
  return ExpOfNotHuge(d, Float32Tag<D> ? AtMost(x, Splat(d, 89)) : x);
}

// e^x - 1 for x in [-80, 88]. The sign of a zero is lost.
template <FloatTag D>
HWY_INLINE Vec<D> Expm1OfModerate(D d, Vec<D> x) {
  if constexpr (Float64Tag<D>) {
    return sleef::Expm1(d, x);
  } else {
    const auto [whole, p] = SplitExp(d, x);
    return hn::MulAdd(whole.power, p, hn::Sub(whole.power, Splat(d, 1)));
  }
}

// It rounds to 1 well before 20.
template <FloatTag D>
HWY_INLINE Vec<D> Tanh(D d, Vec<D> x) {
  if constexpr (Float64Tag<D>) {
    const Vec<D> a = AtMost(hn::Abs(x), Splat(d, 20));
    const Vec<D> t = Expm1OfModerate(d, hn::Add(a, a));
    return hn::CopySignToAbs(hn::Div(t, hn::Add(t, Splat(d, 2))), x);
  } else {
    // The addition theorem on x = n ln 2 / 2 + r, with tanh(n ln 2 / 2) = (2^n - 1) / (2^n + 1).
    const Vec<D> bounded = AtMost(AtLeast(x, Splat(d, -20)), Splat(d, 20));
    const Whole<D> whole = NearestWhole(d, bounded, 2 * std::numbers::log2e);
    const Vec<D> r = hn::NegMulAdd(whole.n, Splat(d, std::numbers::ln2 / 2), bounded);
    const Vec<D> t = hn::Mul(r, Polynomial(d, hn::Mul(r, r), 1.0f, -0.33331275f, 0.13110667f));
    const Vec<D> minus = hn::Sub(Splat(d, 1), whole.power);
    const Vec<D> plus = hn::Add(Splat(d, 1), whole.power);
    return hn::Div(hn::MulSub(plus, t, minus), hn::NegMulAdd(minus, t, plus));
  }
}

template <FloatTag D>
HWY_INLINE Vec<D> Sigmoid(D d, Vec<D> x) {
  const Vec<D> one = Splat(d, 1);
  if constexpr (Float64Tag<D>) {
    const Vec<D> e = ExpOfNotHuge(d, hn::Or(x, hn::SignBit(d)));
    return hn::Div(hn::IfThenElse(hn::Lt(x, hn::Zero(d)), e, one), hn::Add(e, one));
  } else {
    const auto [whole, p] = SplitExp(d, AtLeast(hn::Neg(x), Splat(d, -20)));
    const Vec<D> y = hn::Div(one, hn::MulAdd(whole.power, p, hn::Add(whole.power, one)));
    // Where e^-x nears the end of the range, the result is e^x.
    const Mask<D> is_tiny = hn::Lt(x, Splat(d, -80));
    return HWY_LIKELY(hn::AllFalse(d, is_tiny)) ? y : hn::IfThenElse(is_tiny, Exp(d, x), y);
  }
}

template <FloatTag D>
HWY_INLINE Vec<D> Log(D d, Vec<D> x) {
  if constexpr (Float64Tag<D>) {
    return sleef::Log(d, x);
  } else {
    Vec<D> m;
    const Vec<D> e = SplitExponent(d, x, m);
    // log(1 + f) = f + f² p(f) on [-0.25, 0.5].
    const Vec<D> f = hn::Sub(m, Splat(d, 1));
    const Vec<D> p = Polynomial(d, f, -0.5000006f, 0.3333355f, -0.24993494f, 0.19977106f,
                                -0.16822092f, 0.14983027f, -0.12069934f, 0.054172292f);
    return hn::MulAdd(e, Splat(d, std::numbers::ln2), hn::MulAdd(hn::Mul(f, f), p, f));
  }
}

// log(1 + x) = log(u) + (what rounding u = 1 + x lost) / u.
template <FloatTag D>
HWY_INLINE Vec<D> Log1p(D d, Vec<D> x) {
  const Vec<D> u = hn::Add(x, Splat(d, 1));
  const Vec<D> lost = hn::Div(hn::Sub(x, hn::Sub(u, Splat(d, 1))), u);
  return hn::CopySign(hn::Add(Log(d, u), hn::IfThenZeroElse(hn::IsNaN(lost), lost)), x);
}

// sin(x + kQuarterTurns pi / 2), for 0 or 1 quarter turns and 0 <= x <= kMaxReducibleAngle.
inline constexpr double kMaxReducibleAngle = 0x1p15;
template <int kQuarterTurns, Float32Tag D>
HWY_INLINE Vec<D> ShiftedSin(D d, Vec<D> x) {
  // x + shift = n pi + r with |r| <= pi / 2, and the result is (-1)^n sin(r).
  const Vec<D> shift = Splat(d, 0.5 * kQuarterTurns);
  const Vec<D> rounded =
      hn::Add(hn::MulAdd(x, Splat(d, std::numbers::inv_pi), shift), Splat(d, kRounder));
  const Vec<D> half_turns = hn::Sub(hn::Sub(rounded, Splat(d, kRounder)), shift);
  Vec<D> r = hn::NegMulAdd(half_turns, Splat(d, 0x1.921fb6p+1), x);
  r = hn::NegMulAdd(half_turns, Splat(d, -0x1.777a5cp-24), r);
  r = hn::NegMulAdd(half_turns, Splat(d, -0x1.ee59dap-49), r);
  const Vec<D> r2 = hn::Mul(r, r);
  const Vec<D> p = Polynomial(d, r2, -0.1666666f, 0.0083330665f, -0.0001980944f, 2.6051405e-06f);
  const auto sign = hn::ShiftLeft<31>(hn::BitCast(hn::RebindToUnsigned<D>(), rounded));
  return hn::Xor(hn::MulAdd(hn::Mul(r2, p), r, r), hn::BitCast(d, sign));
}

template <FloatTag D>
HWY_INLINE Vec<D> Erf(D d, Vec<D> x) {
  if constexpr (Float64Tag<D>) {
    return sleef::Erf(d, x);
  } else {
    // erf(a) = a + a p(a²) on [0, 1].
    const Vec<D> a = AtMost(hn::Abs(x), Splat(d, 4));
    const Vec<D> p = Polynomial(d, hn::Mul(a, a), 0.12837912f, -0.37612325f, 0.11280175f,
                                -0.026711227f, 0.004917484f, -0.00056312163f);
    // erf(a) = 1 - 2^q(a - 1) on [1, 4], and rounds to 1 from there on.
    const Vec<D> q = Polynomial(d, hn::Sub(a, Splat(d, 1)), -2.6684167f, -3.807215f, -1.2165029f,
                                -0.05922655f, 0.013058307f, -0.001671366f);
    const Vec<D> n = hn::Sub(hn::Add(q, Splat(d, kRounder)), Splat(d, kRounder));
    const Vec<D> power = Polynomial(d, hn::Sub(q, n), 1.0f, 0.693147f, 0.24022247f, 0.055507112f,
                                    0.009671294f, 0.0013269406f);
    const Vec<D> large = hn::Sub(Splat(d, 1), TimesPowerOfTwo(d, power, n));
    return hn::CopySignToAbs(hn::IfThenElse(hn::Ge(a, Splat(d, 1)), large, hn::MulAdd(a, p, a)), x);
  }
}

// 2^(y (e + log2 m)) in float64, to 24 bits or better as far as the float32 range goes.
template <Float64Tag D>
HWY_INLINE Vec<D> PowOfSplit(D d, Vec<D> m, Vec<D> e, Vec<D> y) {
  // log2(1 + f) = f p(f) on [-0.25, 0.5]. Its even and odd terms make two short dependency chains.
  const Vec<D> f = hn::Sub(m, Splat(d, 1));
  const Vec<D> f2 = hn::Mul(f, f);
  const Vec<D> even = Polynomial(d, f2, 1.4426950404724181, 0.48089852219102946, 0.2885323269435959,
                                 0.20590724387796153, 0.16968259426826812, 0.053562270206860496);
  const Vec<D> odd = Polynomial(d, f2, -0.7213474936503059, -0.3606783148294261,
                                -0.24023177935091378, -0.1840421613473471, -0.13146152817276413);
  const Vec<D> log2 = hn::MulAdd(hn::MulAdd(odd, f, even), f, e);
  const Vec<D> t = AtLeast(AtMost(hn::Mul(y, log2), Splat(d, 200)), Splat(d, -200));
  // 2^t = 2^n 2^r with |r| <= 0.5.
  const Vec<D> rounder = Splat(d, 0x1.8p52);
  const Vec<D> rounded = hn::Add(t, rounder);
  const Vec<D> power = Polynomial(d, hn::Sub(t, hn::Sub(rounded, rounder)), 1.0, 0.6931472028552771,
                                  0.2402264791359814, 0.0555033247079058, 0.009618437359741525,
                                  0.0013398874520109524, 0.00015353361604411128);
  const hn::RebindToUnsigned<D> du;
  const auto exponent = hn::ShiftLeft<52>(hn::BitCast(du, rounded));
  return hn::BitCast(d, hn::Add(hn::BitCast(du, power), exponent));
}

// x^y for finite x and y. Powers that float32 holds come out exact.
template <FloatTag D>
HWY_INLINE Vec<D> Pow(D d, Vec<D> x, Vec<D> y) {
  if constexpr (Float64Tag<D>) {
    return sleef::Pow(d, x, y);
  } else {
    Vec<D> m;
    const Vec<D> e = SplitExponent(d, hn::Abs(x), m);
    const hn::Repartition<double, D> wide;
    Vec<D> power = Narrow(d, PowOfSplit(wide, WidenLower(d, m), WidenLower(d, e), WidenLower(d, y)),
                          PowOfSplit(wide, WidenUpper(d, m), WidenUpper(d, e), WidenUpper(d, y)));
    if (hn::AllTrue(d, hn::Gt(x, hn::Zero(d)))) return power;

    const Vec<D> half = hn::Mul(y, Splat(d, 0.5));
    const Mask<D> is_whole = hn::Eq(hn::Floor(y), y);
    const Mask<D> is_odd = hn::And(is_whole, hn::Lt(hn::Floor(half), half));
    power = hn::IfThenElse(is_odd, hn::CopySignToAbs(power, x), power);
    power = hn::IfThenElse(hn::AndNot(is_whole, hn::Lt(x, hn::Zero(d))), hn::NaN(d), power);
    return hn::IfThenElse(hn::Eq(y, hn::Zero(d)), Splat(d, 1), power);
  }
}

}  // namespace tensord::elementwise::HWY_NAMESPACE::math
HWY_AFTER_NAMESPACE();

#endif
