#include "kernels/linalg/epilogue.h"

// For each instruction set, from here on.
#include "kernels/core/simd.h"
//
#include "kernels/elementwise/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::linalg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
namespace ops = elementwise::HWY_NAMESPACE;

// The share of a normal distribution that lies below x, to within 2e-7.
template <class D, class V>
HWY_INLINE V NormalShare(D d, V x) {
  // The tail beyond a is 2^q(a), and rounds away from 6 on.
  const V a = hn::Min(hn::Abs(x), hn::Set(d, 6));
  const V q = ops::Polynomial(d, a, -1.0f, -1.1511117f, -0.4591362f, -0.05275315f, 0.0074778334f,
                              -0.00047964984f, -3.6128073e-05f, 6.4609494e-06f);
  const V shifted = hn::Add(q, hn::Set(d, 0x1.8p23F + 127));
  const V whole = hn::BitCast(d, hn::ShiftLeft<23>(hn::BitCast(hn::RebindToSigned<D>(), shifted)));
  const V rest = hn::Sub(q, hn::Sub(shifted, hn::Set(d, 0x1.8p23F + 127)));
  const V power = ops::Polynomial(d, rest, 1.0f, 0.693147f, 0.24022247f, 0.055507112f, 0.009671294f,
                                  0.0013269406f);
  const V tail = hn::IfThenElseZero(hn::Lt(a, hn::Set(d, 6)), hn::Mul(whole, power));
  return hn::IfThenElse(hn::Lt(x, hn::Zero(d)), tail, hn::Sub(hn::Set(d, 1), tail));
}

template <Activation kActivation, class D, class V>
HWY_INLINE V Activate(D d, V x, const float* slope) {
  using enum Activation;
  if constexpr (kActivation == kRelu) return ops::Relu::Vector(d, x);
  if constexpr (kActivation == kRelu6) return ops::Relu6::Vector(d, x);
  if constexpr (kActivation == kSloped) return ops::Prelu::Vector(d, x, hn::LoadU(d, slope));
  if constexpr (kActivation == kElu) return ops::Elu::Vector(d, x);
  if constexpr (kActivation == kSigmoid) return ops::Sigmoid::Vector(d, x);
  if constexpr (kActivation == kSwish) return hn::Mul(x, ops::Sigmoid::Vector(d, x));
  if constexpr (kActivation == kGelu) return hn::Mul(x, NormalShare(d, x));
  if constexpr (kActivation == kGeluTanh) {
    // (1 + tanh(u)) / 2 is the sigmoid of 2u.
    const V twice = hn::Mul(x, ops::Polynomial(d, hn::Mul(x, x), 1.5957691f, 0.071354816f));
    return hn::Mul(x, ops::Sigmoid::Vector(d, twice));
  }
  return x;
}

// One row of a tile. Absent operands are null.
struct Row {
  const float* source;
  const float* bias;
  const float* residual;
  const float* slope;
  float* y;
};

// Finishes [column, end) with kCount vectors of kLanes at a time, whose long chains of operations
// then overlap, and what is left with fewer and narrower ones.
template <Activation kActivation, int kLanes, int kCount>
HWY_INLINE void FinishRow(const Row& row, int64_t column, int64_t end) {
  const hn::CappedTag<float, kLanes> d;
  for (; column + kCount * kLanes <= end; column += kCount * kLanes) {
    hn::Vec<decltype(d)> x[kCount];
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) x[i] = hn::LoadU(d, row.source + column + i * kLanes);
    const auto add = [&](const float* operand) HWY_ATTR {
#pragma GCC unroll 4
      for (int i = 0; i < kCount; ++i)
        x[i] = hn::Add(x[i], hn::LoadU(d, operand + column + i * kLanes));
    };
    if (row.bias != nullptr) add(row.bias);
    if (row.residual != nullptr) add(row.residual);
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) {
      const float* slope =
          kActivation == Activation::kSloped ? row.slope + column + i * kLanes : nullptr;
      x[i] = Activate<kActivation>(d, x[i], slope);
    }
#pragma GCC unroll 4
    for (int i = 0; i < kCount; ++i) hn::StoreU(x[i], d, row.y + column + i * kLanes);
  }
  if constexpr (kCount * kLanes > 1) {
    constexpr int kFewerLanes = kCount > 1 ? kLanes : kLanes > 4 ? kLanes / 2 : 1;
    if (column < end) FinishRow<kActivation, kFewerLanes, 1>(row, column, end);
  }
}

template <Activation kActivation>
void FinishRows(const Epilogue epilogue, const float* source, int64_t source_stride,
                const Tile tile, float* y, int64_t y_stride) {
  for (int64_t i = 0; i < tile.rows; ++i) {
    const int64_t row = tile.first_row + i;
    const auto at = [&](const Epilogue::Operand& operand) {
      return operand.data == nullptr ? nullptr
                                     : operand.data + row * operand.stride + tile.first_column;
    };
    FinishRow<kActivation, hn::MaxLanes(hn::ScalableTag<float>()), 4>(
        {source + i * source_stride, at(epilogue.bias), at(epilogue.residual), at(epilogue.slope),
         y + row * y_stride + tile.first_column},
        0, tile.columns);
  }
}

void Finish(const Epilogue& epilogue, const float* source, int64_t source_stride, const Tile& tile,
            float* y, int64_t y_stride) {
  using enum Activation;
  static constexpr decltype(&FinishRows<kLinear>) kByActivation[] = {
      FinishRows<kLinear>, FinishRows<kRelu>, FinishRows<kRelu6>,
      FinishRows<kSloped>, FinishRows<kElu>,  FinishRows<kSigmoid>,
      FinishRows<kSwish>,  FinishRows<kGelu>, FinishRows<kGeluTanh>};
  kByActivation[static_cast<int>(epilogue.activation)](epilogue, source, source_stride, tile, y,
                                                       y_stride);
}

}  // namespace
}  // namespace tensord::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linalg {

void Epilogue::Apply(const float* source, int64_t source_stride, const Tile& tile, float* y,
                     int64_t y_stride) const {
  if (does_nothing() && source == y + tile.first_row * y_stride + tile.first_column) return;
  TENSORD_DISPATCH(Finish)(*this, source, source_stride, tile, y, y_stride);
}

}  // namespace tensord::linalg
#endif
