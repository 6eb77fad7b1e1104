#include "kernels/linalg/vector_product.h"

#include <algorithm>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/linalg/vector_product.cc"
#include "hwy/foreach_target.h"  // Before highway.h.
#include "hwy/highway.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::linalg::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// A panel is a piece of b, two vectors wide, that stays in the first cache while all rows of a are
// multiplied by it, several at a time.
constexpr int kPanelDepth = 128;
constexpr int kRowsAtOnce = 6;

template <class T>
constexpr int kLanes = hn::MaxLanes(hn::ScalableTag<T>());

template <class T>
using PanelRow = T[2 * kLanes<T>];

template <class V>
HWY_INLINE V MultiplyAdd(V a, V b, V sum) {
  if constexpr (std::is_floating_point_v<hn::TFromV<V>>) {
    return hn::MulAdd(a, b, sum);
  } else {
    return hn::Add(hn::Mul(a, b), sum);
  }
}

// `p` is the product of kRows rows with one panel.
template <int kRows, class T>
HWY_INLINE void MultiplyRows(const Product<T>& p, const PanelRow<T>* panel) {
  const hn::ScalableTag<T> d;
  const int64_t row_step = p.a.transposed ? 1 : p.a.stride;
  const int64_t depth_step = p.a.transposed ? p.a.stride : 1;
  hn::Vec<decltype(d)> sums[kRows][2];
  for (auto& row : sums) row[0] = row[1] = hn::Zero(d);
  for (int64_t k = 0; k < p.depth; ++k) {
    const auto left = hn::Load(d, panel[k]);
    const auto right = hn::Load(d, panel[k] + kLanes<T>);
#pragma GCC unroll 8
    for (int row = 0; row < kRows; ++row) {
      const auto factor = hn::Set(d, p.a.data[row * row_step + k * depth_step]);
      sums[row][0] = MultiplyAdd(factor, left, sums[row][0]);
      sums[row][1] = MultiplyAdd(factor, right, sums[row][1]);
    }
  }
#pragma GCC unroll 8
  for (int row = 0; row < kRows; ++row) {
    HWY_ALIGN PanelRow<T> result;
    hn::Store(sums[row][0], d, result);
    hn::Store(sums[row][1], d, result + kLanes<T>);
    T* y = p.y + row * p.y_stride;
    for (int64_t i = 0; i < p.columns; ++i) y[i] = p.accumulate ? y[i] + result[i] : result[i];
  }
}

// `p` is the product of all rows with a piece of b that fits a panel.
template <class T>
void MultiplyPanel(Product<T> p) {
  HWY_ALIGN PanelRow<T> panel[kPanelDepth];
  for (int64_t k = 0; k < p.depth; ++k) {
    std::fill_n(panel[k], 2 * kLanes<T>, T{0});
    for (int64_t i = 0; i < p.columns; ++i) panel[k][i] = p.b.at(k, i);
  }
  const Product<T> whole = p;
  for (int64_t row = 0; row < whole.rows;) {
    p.a = whole.a.From(row, 0);
    p.y = whole.y + row * whole.y_stride;
    if (whole.rows - row >= kRowsAtOnce) {
      MultiplyRows<kRowsAtOnce>(p, panel);
      row += kRowsAtOnce;
    } else {
      MultiplyRows<1>(p, panel);
      ++row;
    }
  }
}

template <class T>
void Multiply(const Product<T>& whole) {
  for (int64_t k = 0; k < whole.depth; k += kPanelDepth) {
    for (int64_t column = 0; column < whole.columns; column += 2 * kLanes<T>) {
      Product<T> part = whole;
      part.depth = std::min<int64_t>(kPanelDepth, whole.depth - k);
      part.columns = std::min<int64_t>(2 * kLanes<T>, whole.columns - column);
      part.a = whole.a.From(0, k);
      part.b = whole.b.From(k, column);
      part.y += column;
      part.accumulate = whole.accumulate || k > 0;
      MultiplyPanel(part);
    }
  }
}

void MultiplyFloat64(const Product<double>& product) { Multiply(product); }
void MultiplyUint32(const Product<uint32_t>& product) { Multiply(product); }
void MultiplyUint64(const Product<uint64_t>& product) { Multiply(product); }

}  // namespace
}  // namespace tensord::linalg::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::linalg {

HWY_EXPORT(MultiplyFloat64);
HWY_EXPORT(MultiplyUint32);
HWY_EXPORT(MultiplyUint64);

void VectorProduct(const Product<double>& product) {
  HWY_DYNAMIC_DISPATCH(MultiplyFloat64)(product);
}
void VectorProduct(const Product<uint32_t>& product) {
  HWY_DYNAMIC_DISPATCH(MultiplyUint32)(product);
}
void VectorProduct(const Product<uint64_t>& product) {
  HWY_DYNAMIC_DISPATCH(MultiplyUint64)(product);
}

}  // namespace tensord::linalg
#endif
