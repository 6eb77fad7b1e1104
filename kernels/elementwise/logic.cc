// Comparisons, tests, logic and selection.

#include <cmath>
#include <complex>

#include "kernels/elementwise/op.h"

// For each instruction set, from here on.
#include "kernels/core/simd.h"
//
#include "kernels/elementwise/loops-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE {
namespace {

constexpr OpInfo Comparison(std::string_view name, std::string_view doc, DTypeSet more_types = {}) {
  return {.name = name,
          .doc = doc,
          .inputs = kBinary,
          .types = kWideReals | kUint64s | kStrings | more_types};
}

struct Equal {
  static constexpr OpInfo kInfo = Comparison("Equal", "a == b. NaN equals nothing.", kComplexes);
  template <class T>
  static bool Scalar(T a, T b) {
    return a == b;
  }
  template <class D>
  static Mask<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::Eq(a, b);
  }
};

struct NotEqual {
  static constexpr OpInfo kInfo =
      Comparison("NotEqual", "a != b. True if either is NaN.", kComplexes);
  template <class T>
  static bool Scalar(T a, T b) {
    return a != b;
  }
  template <class D>
  static Mask<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::Not(hn::Eq(a, b));  // hn::Ne is false for NaN on x86.
  }
};

struct Less {
  static constexpr OpInfo kInfo = Comparison("Less", "a < b. False if either is NaN.");
  template <class T>
  static bool Scalar(T a, T b) {
    return a < b;
  }
  template <class D>
  static Mask<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::Lt(a, b);
  }
};

struct LessEqual {
  static constexpr OpInfo kInfo = Comparison("LessEqual", "a <= b. False if either is NaN.");
  template <class T>
  static bool Scalar(T a, T b) {
    return a <= b;
  }
  template <FloatTag D>
  static Mask<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::Le(a, b);
  }
  template <IntegerTag D>
  static Mask<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::Not(hn::Gt(a, b));
  }
};

struct Greater {
  static constexpr OpInfo kInfo = Comparison("Greater", "a > b. False if either is NaN.");
  template <class T>
  static bool Scalar(T a, T b) {
    return a > b;
  }
  template <class D>
  static Mask<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::Gt(a, b);
  }
};

struct GreaterEqual {
  static constexpr OpInfo kInfo = Comparison("GreaterEqual", "a >= b. False if either is NaN.");
  template <class T>
  static bool Scalar(T a, T b) {
    return a >= b;
  }
  template <class D>
  static Mask<D> Vector(D d, Vec<D> a, Vec<D> b) {
    return LessEqual::Vector(d, b, a);
  }
};

struct IsNan {
  static constexpr OpInfo kInfo = {
      .name = "IsNan", .doc = "Whether x is NaN.", .types = kWideFloats | kComplexes};
  static bool Scalar(Complex64 z) { return Scalar(z.real()) || Scalar(z.imag()); }
  template <class T>
  static bool Scalar(T x) {
    return std::isnan(x);
  }
  template <class D>
  static Mask<D> Vector(D, Vec<D> x) {
    return hn::IsNaN(x);
  }
};

struct IsInf {
  static constexpr OpInfo kInfo = {
      .name = "IsInf", .doc = "Whether x is an infinity.", .types = kWideFloats | kComplexes};
  static bool Scalar(Complex64 z) { return Scalar(z.real()) || Scalar(z.imag()); }
  template <class T>
  static bool Scalar(T x) {
    return std::isinf(x);
  }
  template <class D>
  static Mask<D> Vector(D, Vec<D> x) {
    return hn::IsInf(x);
  }
};

struct IsFinite {
  static constexpr OpInfo kInfo = {.name = "IsFinite",
                                   .doc = "Whether x is neither NaN nor an infinity.",
                                   .types = kWideFloats | kComplexes};
  static bool Scalar(Complex64 z) { return Scalar(z.real()) && Scalar(z.imag()); }
  template <class T>
  static bool Scalar(T x) {
    return std::isfinite(x);
  }
  template <class D>
  static Mask<D> Vector(D, Vec<D> x) {
    return hn::IsFinite(x);
  }
};

struct LogicalAnd {
  static constexpr OpInfo kInfo = {.name = "LogicalAnd",
                                   .doc = "a and b.",
                                   .inputs = kBinary,
                                   .types = kBools,
                                   .example = "a=[true,true,false] b=[true,false,false]"};
  static bool Scalar(bool a, bool b) { return a && b; }
  template <class D>
  static Vec<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::And(a, b);
  }
};

struct LogicalOr {
  static constexpr OpInfo kInfo = {.name = "LogicalOr",
                                   .doc = "a or b.",
                                   .inputs = kBinary,
                                   .types = kBools,
                                   .example = "a=[true,true,false] b=[true,false,false]"};
  static bool Scalar(bool a, bool b) { return a || b; }
  template <class D>
  static Vec<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::Or(a, b);
  }
};

struct LogicalNot {
  static constexpr OpInfo kInfo = {
      .name = "LogicalNot", .doc = "not x.", .types = kBools, .example = "x=[true,false]"};
  static bool Scalar(bool x) { return !x; }
  template <class D>
  static Vec<D> Vector(D d, Vec<D> x) {
    return hn::Xor(x, Splat(d, 1));
  }
};

struct BitwiseAnd {
  static constexpr OpInfo kInfo = {.name = "BitwiseAnd",
                                   .doc = "The bits that are set in both a and b.",
                                   .inputs = kBinary,
                                   .types = kWideIntegers | kUint64s,
                                   .example = "a=int32:[12,10,-1] b=int32:6"};
  template <class T>
  static T Scalar(T a, T b) {
    return a & b;
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::And(a, b);
  }
};

struct BitwiseOr {
  static constexpr OpInfo kInfo = {.name = "BitwiseOr",
                                   .doc = "The bits that are set in a or b.",
                                   .inputs = kBinary,
                                   .types = kWideIntegers | kUint64s,
                                   .example = "a=int32:[12,10,-1] b=int32:2"};
  template <class T>
  static T Scalar(T a, T b) {
    return a | b;
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::Or(a, b);
  }
};

struct BitwiseXor {
  static constexpr OpInfo kInfo = {.name = "BitwiseXor",
                                   .doc = "The bits that are set in a or b, and not in both.",
                                   .inputs = kBinary,
                                   .types = kWideIntegers | kUint64s,
                                   .example = "a=int32:[12,10,-1] b=int32:2"};
  template <class T>
  static T Scalar(T a, T b) {
    return a ^ b;
  }
  template <class D>
  static Vec<D> Vector(D, Vec<D> a, Vec<D> b) {
    return hn::Xor(a, b);
  }
};

struct LeftShift {
  static constexpr OpInfo kInfo = {
      .name = "LeftShift",
      .doc = "a times 2 to the power b, wrapped. A negative b counts as a huge one.",
      .inputs = kBinary,
      .types = kWideIntegers | kUint64s,
      .example = "a=int32:[12,10,-1] b=int32:2"};
  template <class T>
  static T Scalar(T a, T b) {
    return static_cast<uint64_t>(b) < 8 * sizeof(T) ? static_cast<T>(static_cast<uint64_t>(a) << b)
                                                    : 0;
  }
};

struct RightShift {
  static constexpr OpInfo kInfo = {
      .name = "RightShift",
      .doc = "a over 2 to the power b, rounded down. A negative b counts as a huge one.",
      .inputs = kBinary,
      .types = kWideIntegers | kUint64s,
      .example = "a=int32:[12,10,-1] b=int32:2"};
  template <class T>
  static T Scalar(T a, T b) {
    return static_cast<uint64_t>(b) < 8 * sizeof(T) ? a >> b : a >> (8 * sizeof(T) - 1) >> 1;
  }
};

struct Select {
  static constexpr OpInfo kInfo = {
      .name = "Select",
      .doc = "t where the condition is true, else e. All three broadcast.",
      .inputs = {"condition", "t", "e"},
      .has_condition = true,
      .types = kWideReals | kUint64s | kBools | kComplexes | kStrings,
      .example = "condition=[true,false] t=[[1,2],[3,4]] e=0"};
  template <class T>
  static T Scalar(bool condition, T t, T e) {
    return condition ? t : e;
  }
  template <class D>
  static Vec<D> Vector(D, Mask<D> condition, Vec<D> t, Vec<D> e) {
    return hn::IfThenElse(condition, t, e);
  }
};

std::span<const Op> Ops() {
  return OpList<BitwiseAnd, BitwiseOr, BitwiseXor, LeftShift, RightShift, Equal, Greater,
                GreaterEqual, IsFinite, IsInf, IsNan, Less, LessEqual, LogicalAnd, LogicalNot,
                LogicalOr, NotEqual, Select>();
}

}  // namespace
}  // namespace tensord::elementwise::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::elementwise {

std::span<const Op> LogicOps() { return TENSORD_DISPATCH(Ops)(); }

}  // namespace tensord::elementwise
#endif
