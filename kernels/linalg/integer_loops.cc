#include "kernels/linalg/integer_loops.h"

// For each instruction set, from here on.
#include "kernels/core/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::linalg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> floats;
constexpr hn::RebindToSigned<decltype(floats)> ints;
constexpr int64_t kLanes = hn::MaxLanes(floats);

void Center(int32_t* sums, int64_t count, int32_t a_zero, const int32_t* column_sums,
            const int32_t* b_zeros, int32_t row_sum) {
  const hn::RebindToUnsigned<decltype(ints)> d;
  const auto load = [&](const int32_t* at) HWY_ATTR { return hn::BitCast(d, hn::LoadU(ints, at)); };
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto excess = hn::Add(hn::Mul(hn::Set(d, a_zero), load(column_sums + i)),
                                hn::Mul(hn::Set(d, row_sum), load(b_zeros + i)));
    hn::StoreU(hn::BitCast(ints, hn::Sub(load(sums + i), excess)), ints, sums + i);
  }
}

void Scale(int32_t* sums, int64_t count, const float* scales) {
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto real =
        hn::Mul(hn::ConvertTo(floats, hn::LoadU(ints, sums + i)), hn::LoadU(floats, scales + i));
    hn::StoreU(real, floats, reinterpret_cast<float*>(sums + i));
  }
}

void Quantize(float* x, int64_t count, float scale, float zero, bool is_signed) {
  const hn::Rebind<uint8_t, decltype(floats)> bytes;
  const auto low = hn::Set(floats, is_signed ? -128 : 0);
  const auto high = hn::Set(floats, is_signed ? 127 : 255);
  for (int64_t i = 0; i < count; i += kLanes) {
    const auto steps = hn::Add(hn::Round(hn::Div(hn::LoadU(floats, x + i), hn::Set(floats, scale))),
                               hn::Set(floats, zero));
    const auto inside =
        hn::IfThenElseZero(hn::Eq(steps, steps), hn::Min(hn::Max(steps, low), high));
    const auto whole = hn::And(hn::NearestInt(inside), hn::Set(ints, 0xFF));
    hn::StoreU(hn::DemoteTo(bytes, whole), bytes, reinterpret_cast<uint8_t*>(x) + i);
  }
}

IntegerLoops Choose() { return {Center, Scale, Quantize}; }

}  // namespace
}  // namespace tensord::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linalg {

IntegerLoops ChooseIntegerLoops() { return TENSORD_DISPATCH(Choose)(); }

}  // namespace tensord::linalg
#endif
