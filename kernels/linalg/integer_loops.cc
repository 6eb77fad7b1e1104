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

int32_t Widen(const uint8_t* HWY_RESTRICT bytes, int64_t count, int32_t zero,
              int16_t* HWY_RESTRICT pairs) {
  int64_t i = 0;
  uint32_t excess = 0;
#if HWY_TARGET != HWY_SCALAR
  const hn::Repartition<int16_t, decltype(ints)> d;
  auto even = hn::Zero(ints);
  auto odd = even;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    const auto x =
        hn::Sub(hn::PromoteTo(d, hn::LoadU(hn::Rebind<uint8_t, decltype(d)>(), bytes + i)),
                hn::Set(d, zero));
    hn::StoreU(x, d, pairs + i);
    const auto partners = hn::OddEven(hn::Zero(ints), hn::DupOdd(hn::BitCast(ints, x)));
    even = hn::ReorderWidenMulAccumulate(ints, x, hn::BitCast(d, partners), even, odd);
  }
  excess = hn::GetLane(hn::SumOfLanes(ints, hn::RearrangeToOddPlusEven(even, odd)));
#endif
  for (; i < count || i % 4 != 0; ++i) {
    pairs[i] = static_cast<int16_t>(i < count ? bytes[i] - zero : 0);
    if (i % 4 >= 2) excess += pairs[i - 2] * pairs[i];
  }
  return static_cast<int32_t>(excess);
}

void Center(int32_t* sums, int64_t count, Excess excess, const int32_t* column_sums,
            const int32_t* b_zeros) {
  const hn::RebindToUnsigned<decltype(ints)> d;
  const auto load = [&](const int32_t* at) HWY_ATTR { return hn::BitCast(d, hn::LoadU(ints, at)); };
  for (int64_t i = 0; i < count; i += kLanes) {
    auto rest = load(column_sums + i);
    if (excess.a_zero != 1) rest = hn::Mul(rest, hn::Set(d, excess.a_zero));
    if (excess.row_sum != 0)
      rest = hn::Add(rest, hn::Mul(hn::Set(d, excess.row_sum), load(b_zeros + i)));
    rest = hn::Add(rest, hn::Set(d, excess.all));
    hn::StoreU(hn::BitCast(ints, hn::Sub(load(sums + i), rest)), ints, sums + i);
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

IntegerLoops Choose() { return {Widen, Center, Scale, Quantize}; }

}  // namespace
}  // namespace tensord::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linalg {

IntegerLoops ChooseIntegerLoops() { return TENSORD_DISPATCH(Choose)(); }

}  // namespace tensord::linalg
#endif
