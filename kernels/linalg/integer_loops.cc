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
constexpr hn::Rebind<uint8_t, decltype(floats)> narrow;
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

HWY_INLINE auto Quantized(hn::Vec<decltype(floats)> x, const Quantization& to) {
  const hn::RebindToUnsigned<decltype(ints)> bits;
  const auto lowest = static_cast<float>((to.is_signed ? -128 : 0) - to.zero);
  x = hn::Div(x, hn::Set(floats, to.scale));
  const auto inside = hn::Clamp(x, hn::Set(floats, lowest), hn::Set(floats, lowest + 255));
  // This sum is rounded to a whole number, which its lowest bits then hold.
  const auto whole = hn::BitCast(bits, hn::Add(inside, hn::Set(floats, 0x1.8p23F)));
  return hn::TruncateTo(narrow, hn::IfThenElseZero(hn::RebindMask(bits, hn::Eq(x, x)),
                                                   hn::Add(whole, hn::Set(bits, to.zero))));
}

HWY_INLINE auto Dequantized(const uint8_t* bytes, const Quantization& from) {
  const uint8_t sign = from.is_signed ? 128 : 0;
  const auto x = hn::PromoteTo(ints, hn::Xor(hn::LoadU(narrow, bytes), hn::Set(narrow, sign)));
  return hn::Mul(hn::ConvertTo(floats, hn::Sub(x, hn::Set(ints, from.zero + sign))),
                 hn::Set(floats, from.scale));
}

void Quantize(const Sums reals, const Quantization to, uint8_t* y, int64_t y_stride) {
  for (int64_t row = 0; row < reals.rows; ++row, y += y_stride) {
    const auto* const x = reinterpret_cast<const float*>(reals.data + row * reals.stride);
    int64_t i = 0;
    for (; i + kLanes <= reals.columns; i += kLanes)
      hn::StoreU(Quantized(hn::LoadU(floats, x + i), to), narrow, y + i);
    if (i == reals.columns) continue;
    uint8_t last[kLanes];
    hn::StoreU(Quantized(hn::LoadU(floats, x + i), to), narrow, last);
    std::memcpy(y + i, last, reals.columns - i);
  }
}

void AddBytes(const uint8_t* a, const uint8_t* b, int64_t count,
              const std::array<Quantization, 3> each, uint8_t* y) {
  const auto [of_a, of_b, of_y] = each;
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const auto sum = hn::Add(Dequantized(a + i, of_a), Dequantized(b + i, of_b));
    hn::StoreU(Quantized(sum, of_y), narrow, y + i);
  }
  if (i >= count) return;
  uint8_t last[2][kLanes] = {};
  std::memcpy(last[0], a + i, count - i);
  std::memcpy(last[1], b + i, count - i);
  AddBytes(last[0], last[1], kLanes, each, last[0]);
  std::memcpy(y + i, last[0], count - i);
}

IntegerLoops Choose() { return {Widen, Center, Quantize, AddBytes}; }

}  // namespace
}  // namespace tensord::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linalg {

IntegerLoops ChooseIntegerLoops() { return TENSORD_DISPATCH(Choose)(); }

}  // namespace tensord::linalg
#endif
