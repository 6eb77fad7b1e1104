#include "kernels/linalg/attention_loops.h"

#include <algorithm>
#include <cmath>
#include <limits>

// For each instruction set, from here on.
#include "kernels/core/simd.h"
//
#include "kernels/elementwise/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::linalg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> d;
constexpr int64_t kLanes = hn::MaxLanes(d);
using Floats = hn::Vec<decltype(d)>;
constexpr float kNothing = -std::numeric_limits<float>::infinity();

// Smaller terms would make subnormal products, which are slow.
HWY_INLINE Floats Weight(Floats x) {
  const auto [whole, p] = elementwise::HWY_NAMESPACE::math::SplitExp(d, x);
  return hn::IfThenZeroElse(hn::Lt(x, hn::Set(d, -64)), hn::MulAdd(whole.power, p, whole.power));
}

// Takes kCount vectors at a time from `i` on, so that their chains of operations overlap.
template <int kCount>
HWY_INLINE void Rescale(float* scores, int64_t& i, int64_t end, Floats scale, const float* bias,
                        Floats& largest) {
  for (; i + kCount * kLanes <= end; i += kCount * kLanes) {
    Floats x[kCount];
#pragma GCC unroll 4
    for (int v = 0; v < kCount; ++v) {
      x[v] = hn::Mul(hn::LoadU(d, scores + i + v * kLanes), scale);
      if (bias != nullptr) x[v] = hn::Add(x[v], hn::LoadU(d, bias + i + v * kLanes));
    }
#pragma GCC unroll 4
    for (int v = 0; v < kCount; ++v) {
      hn::StoreU(x[v], d, scores + i + v * kLanes);
      if (v > 0) x[0] = hn::Max(x[v], x[0]);
    }
    largest = hn::Max(x[0], largest);
  }
}

template <int kCount>
HWY_INLINE void Exponentiate(float* scores, int64_t& i, int64_t end, Floats shift, Floats& sum) {
  for (; i + kCount * kLanes <= end; i += kCount * kLanes) {
    Floats x[kCount];
#pragma GCC unroll 4
    for (int v = 0; v < kCount; ++v)
      x[v] = Weight(hn::Sub(hn::LoadU(d, scores + i + v * kLanes), shift));
#pragma GCC unroll 4
    for (int v = 0; v < kCount; ++v) {
      hn::StoreU(x[v], d, scores + i + v * kLanes);
      sum = hn::Add(sum, x[v]);
    }
  }
}

float Weigh(float* scores, int64_t count, int64_t padded, float scale, const float* bias,
            RunningSoftmax& softmax) {
  int64_t i = 0;
  Floats largest = hn::Set(d, softmax.largest);
  Rescale<4>(scores, i, count, hn::Set(d, scale), bias, largest);
  Rescale<1>(scores, i, count, hn::Set(d, scale), bias, largest);
  // A NaN that this overlooks, or a number that it hides, does no harm: it spreads through the sum.
  float top = hn::GetLane(hn::MaxOfLanes(d, largest));
  for (; i < count; ++i) {
    scores[i] = scores[i] * scale + (bias != nullptr ? bias[i] : 0);
    top = std::max(top, scores[i]);
  }
  std::fill(scores + count, scores + padded, kNothing);

  const float shift = top == kNothing ? 0 : top;
  Floats sum = hn::Zero(d);
  i = 0;
  Exponentiate<4>(scores, i, padded, hn::Set(d, shift), sum);
  Exponentiate<1>(scores, i, padded, hn::Set(d, shift), sum);
  const float shrink = softmax.largest == kNothing ? 0 : std::exp(softmax.largest - shift);
  softmax = {top, softmax.sum * shrink + hn::GetLane(hn::SumOfLanes(d, sum))};
  return shrink;
}

void Scale(float* row, int64_t count, float factor) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    hn::StoreU(hn::Mul(hn::LoadU(d, row + i), hn::Set(d, factor)), d, row + i);
  for (; i < count; ++i) row[i] *= factor;
}

}  // namespace
}  // namespace tensord::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linalg {

float WeighScores(float* scores, int64_t count, int64_t padded, float scale, const float* bias,
                  RunningSoftmax& softmax) {
  return TENSORD_DISPATCH(Weigh)(scores, count, padded, scale, bias, softmax);
}

void ScaleRow(float* row, int64_t count, float factor) {
  TENSORD_DISPATCH(Scale)(row, count, factor);
}

}  // namespace tensord::linalg
#endif
