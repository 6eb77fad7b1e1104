#include "kernels/nn/winograd_loops.h"

#include <algorithm>

// For each instruction set, from here on.
#include "kernels/core/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::nn::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> d;
constexpr int64_t kLanes = hn::MaxLanes(d);
using V = hn::Vec<decltype(d)>;

constexpr float kA = kNearPoint;
constexpr float kB = kFarPoint;

constexpr int OutputsOf(int points) { return points == 1 ? 1 : points - 2; }

HWY_INLINE V Plus(V sum, float factor, V x) { return hn::MulAdd(hn::Set(d, factor), x, sum); }

// The factors for point p are the coefficients of the polynomial whose roots are the other points.
template <int kPoints>
HWY_INLINE void Spread(const V* x, V* y) {
  if constexpr (kPoints == 1) {
    y[0] = x[0];
  } else if constexpr (kPoints == 4) {
    y[0] = hn::Sub(x[2], x[0]);
    y[1] = hn::Add(x[2], x[1]);
    y[2] = hn::Sub(x[2], x[1]);
    y[3] = hn::Sub(x[3], x[1]);
  } else {
    const V even_a = Plus(x[4], -kB * kB, x[2]);
    const V odd_a = Plus(x[3], -kB * kB, x[1]);
    const V even_b = Plus(x[4], -kA * kA, x[2]);
    const V odd_b = Plus(x[3], -kA * kA, x[1]);
    y[0] = Plus(Plus(x[4], kA * kA * kB * kB, x[0]), -(kA * kA + kB * kB), x[2]);
    y[1] = Plus(even_a, kA, odd_a);
    y[2] = Plus(even_a, -kA, odd_a);
    y[3] = Plus(even_b, kB, odd_b);
    y[4] = Plus(even_b, -kB, odd_b);
    y[5] = Plus(Plus(x[5], kA * kA * kB * kB, x[1]), -(kA * kA + kB * kB), x[3]);
  }
}

// Output j takes point p to the power of j.
template <int kPoints>
HWY_INLINE void Gather(const V* x, V* y) {
  if constexpr (kPoints == 1) {
    y[0] = x[0];
  } else if constexpr (kPoints == 4) {
    y[0] = hn::Add(hn::Add(x[1], x[2]), x[0]);
    y[1] = hn::Add(hn::Sub(x[1], x[2]), x[3]);
  } else {
    const V even_a = hn::Add(x[1], x[2]);
    const V odd_a = hn::Sub(x[1], x[2]);
    const V even_b = hn::Add(x[3], x[4]);
    const V odd_b = hn::Sub(x[3], x[4]);
    y[0] = hn::Add(hn::Add(even_a, even_b), x[0]);
    y[1] = Plus(hn::Mul(hn::Set(d, kA), odd_a), kB, odd_b);
    y[2] = Plus(hn::Mul(hn::Set(d, kA * kA), even_a), kB * kB, even_b);
    y[3] = Plus(Plus(x[5], kA * kA * kA, odd_a), kB * kB * kB, odd_b);
  }
}

// The last vector of channels overlaps the one before it.
template <int kHeight, int kWidth>
void ToPoints(const float* const* pixels, int64_t channels, float* points, int64_t stride) {
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    V columns[kWidth][kHeight];
    V in[kMaxPoints];
    V out[kMaxPoints];
#pragma GCC unroll 6
    for (int x = 0; x < kWidth; ++x) {
#pragma GCC unroll 6
      for (int y = 0; y < kHeight; ++y) in[y] = hn::LoadU(d, pixels[y * kWidth + x] + channel);
      Spread<kHeight>(in, columns[x]);
    }
    float* target = points + channel;
#pragma GCC unroll 6
    for (int y = 0; y < kHeight; ++y) {
#pragma GCC unroll 6
      for (int x = 0; x < kWidth; ++x) in[x] = columns[x][y];
      Spread<kWidth>(in, out);
#pragma GCC unroll 6
      for (int x = 0; x < kWidth; ++x, target += stride) hn::StoreU(out[x], d, target);
    }
  }
}

template <int kHeight, int kWidth>
bool ToPixels(const float* points, int64_t stride, int64_t channels, float* const* pixels) {
  constexpr int kRows = OutputsOf(kHeight);
  constexpr int kColumns = OutputsOf(kWidth);
  V zeros = hn::Zero(d);  // Until an infinity or a NaN comes.
  for (int64_t next = 0; next < channels; next += kLanes) {
    const int64_t channel = std::min(next, channels - kLanes);
    V rows[kHeight][kColumns];
    V in[kMaxPoints];
    V out[kMaxPoints];
    const float* source = points + channel;
#pragma GCC unroll 6
    for (int y = 0; y < kHeight; ++y) {
#pragma GCC unroll 6
      for (int x = 0; x < kWidth; ++x, source += stride) in[x] = hn::LoadU(d, source);
      Gather<kWidth>(in, rows[y]);
    }
#pragma GCC unroll 4
    for (int x = 0; x < kColumns; ++x) {
#pragma GCC unroll 6
      for (int y = 0; y < kHeight; ++y) in[y] = rows[y][x];
      Gather<kHeight>(in, out);
#pragma GCC unroll 4
      for (int y = 0; y < kRows; ++y) {
        hn::StoreU(out[y], d, pixels[y * kColumns + x] + channel);
        zeros = hn::Or(zeros, hn::Sub(out[y], out[y]));
      }
    }
  }
  return hn::AllTrue(d, hn::Eq(zeros, hn::Zero(d)));
}

WinogradLoops Choose(int height_points, int width_points) {
  if (height_points == 1) return {ToPoints<1, 6>, ToPixels<1, 6>};
  if (width_points == 4) return {ToPoints<4, 4>, ToPixels<4, 4>};
  return {ToPoints<4, 6>, ToPixels<4, 6>};
}

}  // namespace
}  // namespace tensord::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::nn {

WinogradLoops ChooseWinogradLoops(int height_points, int width_points) {
  return TENSORD_DISPATCH(Choose)(height_points, width_points);
}

}  // namespace tensord::nn
#endif
