#include "kernels/linalg/integer_loops.h"

#include <cstring>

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

void Center(const Sums sums, const Excess* excesses, const int32_t* column_sums,
            const int32_t* b_zeros, const float* scales) {
  const hn::RebindToUnsigned<decltype(ints)> d;
  const auto load = [&](const int32_t* at) HWY_ATTR { return hn::BitCast(d, hn::LoadU(ints, at)); };
  for (int64_t row = 0; row < sums.rows; ++row) {
    const Excess excess = excesses[row];
    int32_t* const x = sums.data + row * sums.stride;
    for (int64_t i = 0; i < sums.columns; i += kLanes) {
      auto rest = load(column_sums + i);
      if (excess.a_zero != 1) rest = hn::Mul(rest, hn::Set(d, excess.a_zero));
      if (excess.row_sum != 0)
        rest = hn::Add(rest, hn::Mul(hn::Set(d, excess.row_sum), load(b_zeros + i)));
      auto sum = hn::BitCast(ints, hn::Sub(load(x + i), hn::Add(rest, hn::Set(d, excess.all))));
      if (scales != nullptr)
        sum = hn::BitCast(ints, hn::Mul(hn::ConvertTo(floats, sum), hn::LoadU(floats, scales + i)));
      hn::StoreU(sum, ints, x + i);
    }
  }
}

void Quantize(const Sums reals, const Quantization to, uint8_t* y, int64_t y_stride) {
  const hn::Rebind<uint8_t, decltype(floats)> bytes;
  const hn::RebindToUnsigned<decltype(ints)> bits;
  const auto lowest = static_cast<float>((to.is_signed ? -128 : 0) - to.zero);
  const auto quantized = [&](const int32_t* at) HWY_ATTR {
    const auto x = hn::Div(hn::BitCast(floats, hn::LoadU(ints, at)), hn::Set(floats, to.scale));
    const auto inside = hn::Clamp(x, hn::Set(floats, lowest), hn::Set(floats, lowest + 255));
    // This sum is rounded to a whole number, which its lowest bits then hold.
    const auto whole = hn::BitCast(bits, hn::Add(inside, hn::Set(floats, 0x1.8p23F)));
    return hn::TruncateTo(bytes, hn::IfThenElseZero(hn::RebindMask(bits, hn::Eq(x, x)),
                                                    hn::Add(whole, hn::Set(bits, to.zero))));
  };
  for (int64_t row = 0; row < reals.rows; ++row, y += y_stride) {
    const int32_t* const x = reals.data + row * reals.stride;
    int64_t i = 0;
    for (; i + kLanes <= reals.columns; i += kLanes) hn::StoreU(quantized(x + i), bytes, y + i);
    if (i == reals.columns) continue;
    uint8_t last[kLanes];
    hn::StoreU(quantized(x + i), bytes, last);
    std::memcpy(y + i, last, reals.columns - i);
  }
}

IntegerLoops Choose() { return {Widen, Center, Quantize}; }

}  // namespace
}  // namespace tensord::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linalg {

IntegerLoops ChooseIntegerLoops() { return TENSORD_DISPATCH(Choose)(); }

}  // namespace tensord::linalg
#endif
