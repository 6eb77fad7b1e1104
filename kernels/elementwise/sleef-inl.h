// SLEEF's functions for the vectors of one SIMD target. Included once per target.
//
// They are declared here because sleef.h declares only those of the instruction sets that the whole
// translation unit is compiled for.
#if defined(TENSORD_ELEMENTWISE_SLEEF_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_ELEMENTWISE_SLEEF_INL_H_
#undef TENSORD_ELEMENTWISE_SLEEF_INL_H_
#else
#define TENSORD_ELEMENTWISE_SLEEF_INL_H_
#endif

#include <hwy/highway.h>

#include "kernels/elementwise/primitives-inl.h"

// The symbols of SLEEF's function `name`, within `ulp` tenths of a ULP, for this target. Only in
// the "finz" versions does a lane's result not depend on the other lanes.
#undef TENSORD_SLEEF_F32
#undef TENSORD_SLEEF_F64
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
#define TENSORD_SLEEF_F32(name, ulp) Sleef_finz_##name##f16_u##ulp##avx512f
#define TENSORD_SLEEF_F64(name, ulp) Sleef_finz_##name##d8_u##ulp##avx512f
#elif HWY_TARGET == HWY_AVX2
#define TENSORD_SLEEF_F32(name, ulp) Sleef_finz_##name##f8_u##ulp##avx2
#define TENSORD_SLEEF_F64(name, ulp) Sleef_finz_##name##d4_u##ulp##avx2
#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
#define TENSORD_SLEEF_F32(name, ulp) Sleef_finz_##name##f4_u##ulp##advsimd
#define TENSORD_SLEEF_F64(name, ulp) Sleef_finz_##name##d2_u##ulp##advsimd
#endif

// Defines Name(d, vectors...). A target without SLEEF runs no vector code, and only needs the name.
#undef TENSORD_SLEEF_FUNCTION
#ifdef TENSORD_SLEEF_F32
#define TENSORD_SLEEF_FUNCTION(Name, name, ulp, Parameters)           \
  extern "C" RawF32 TENSORD_SLEEF_F32(name, ulp)(Parameters(RawF32)); \
  extern "C" RawF64 TENSORD_SLEEF_F64(name, ulp)(Parameters(RawF64)); \
  template <FloatTag D, class... V>                                   \
  HWY_INLINE Vec<D> Name(D, V... x) {                                 \
    if constexpr (Float32Tag<D>) {                                    \
      return Vec<D>{TENSORD_SLEEF_F32(name, ulp)(x.raw...)};          \
    } else {                                                          \
      return Vec<D>{TENSORD_SLEEF_F64(name, ulp)(x.raw...)};          \
    }                                                                 \
  }
#else
#define TENSORD_SLEEF_FUNCTION(Name, name, ulp, Parameters) \
  template <FloatTag D, class... V>                         \
  Vec<D> Name(D, V...);
#endif
#define TENSORD_SLEEF_UNARY(Raw) Raw
#define TENSORD_SLEEF_BINARY(Raw) Raw, Raw

HWY_BEFORE_NAMESPACE();
namespace tensord::elementwise::HWY_NAMESPACE::sleef {

using RawF32 = decltype(Vec<hn::ScalableTag<float>>::raw);
using RawF64 = decltype(Vec<hn::ScalableTag<double>>::raw);

TENSORD_SLEEF_FUNCTION(Acos, acos, 35, TENSORD_SLEEF_UNARY)
TENSORD_SLEEF_FUNCTION(Asin, asin, 35, TENSORD_SLEEF_UNARY)
TENSORD_SLEEF_FUNCTION(Atan, atan, 35, TENSORD_SLEEF_UNARY)
TENSORD_SLEEF_FUNCTION(Atan2, atan2, 35, TENSORD_SLEEF_BINARY)
TENSORD_SLEEF_FUNCTION(Cos, cos, 35, TENSORD_SLEEF_UNARY)
TENSORD_SLEEF_FUNCTION(Erf, erf, 10, TENSORD_SLEEF_UNARY)
TENSORD_SLEEF_FUNCTION(Exp, exp, 10, TENSORD_SLEEF_UNARY)
TENSORD_SLEEF_FUNCTION(Expm1, expm1, 10, TENSORD_SLEEF_UNARY)
TENSORD_SLEEF_FUNCTION(Log, log, 10, TENSORD_SLEEF_UNARY)
TENSORD_SLEEF_FUNCTION(Pow, pow, 10, TENSORD_SLEEF_BINARY)
TENSORD_SLEEF_FUNCTION(Sin, sin, 35, TENSORD_SLEEF_UNARY)
TENSORD_SLEEF_FUNCTION(Tan, tan, 35, TENSORD_SLEEF_UNARY)

}  // namespace tensord::elementwise::HWY_NAMESPACE::sleef
HWY_AFTER_NAMESPACE();

#endif
