// A row shorter than a vector wastes most lanes. These turn a batch of such rows on its side, so
// that each lane works on a row of its own.

#if defined(TENSORD_REDUCE_SHORT_ROWS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_REDUCE_SHORT_ROWS_INL_H_
#undef TENSORD_REDUCE_SHORT_ROWS_INL_H_
#else
#define TENSORD_REDUCE_SHORT_ROWS_INL_H_
#endif

#include <hwy/highway.h>

#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// The most rows in a batch, and the distance between the columns of a turned batch.
inline constexpr int64_t kBatchRows = 128;

// columns[c * kBatchRows + r] = x[r * length + c]. `columns` is aligned for vectors.
template <class T>
HWY_NOINLINE void RowsToColumns(const T* HWY_RESTRICT x, int64_t rows, int64_t length,
                                T* HWY_RESTRICT columns) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  int64_t r = 0;
  for (; length >= 2 && length <= 4 && r + lanes <= rows; r += lanes) {
    hn::Vec<decltype(d)> v0, v1, v2 = hn::Zero(d), v3 = hn::Zero(d);
    if (length == 2) {
      hn::LoadInterleaved2(d, x + r * 2, v0, v1);
    } else if (length == 3) {
      hn::LoadInterleaved3(d, x + r * 3, v0, v1, v2);
    } else {
      hn::LoadInterleaved4(d, x + r * 4, v0, v1, v2, v3);
    }
    hn::Store(v0, d, columns + r);
    hn::Store(v1, d, columns + kBatchRows + r);
    if (length > 2) hn::Store(v2, d, columns + 2 * kBatchRows + r);
    if (length > 3) hn::Store(v3, d, columns + 3 * kBatchRows + r);
  }
  for (int64_t c = 0; c < length; ++c) {
    for (int64_t i = r; i < rows; ++i) columns[c * kBatchRows + i] = x[i * length + c];
  }
}

// The inverse of RowsToColumns.
template <class T>
HWY_NOINLINE void ColumnsToRows(const T* HWY_RESTRICT columns, int64_t rows, int64_t length,
                                T* HWY_RESTRICT y) {
  const hn::ScalableTag<T> d;
  const int64_t lanes = hn::Lanes(d);
  int64_t r = 0;
  for (; length >= 2 && length <= 4 && r + lanes <= rows; r += lanes) {
    const auto column = [&](int64_t c)
                            HWY_ATTR { return hn::Load(d, columns + c * kBatchRows + r); };
    if (length == 2) {
      hn::StoreInterleaved2(column(0), column(1), d, y + r * 2);
    } else if (length == 3) {
      hn::StoreInterleaved3(column(0), column(1), column(2), d, y + r * 3);
    } else {
      hn::StoreInterleaved4(column(0), column(1), column(2), column(3), d, y + r * 4);
    }
  }
  for (int64_t c = 0; c < length; ++c) {
    for (int64_t i = r; i < rows; ++i) y[i * length + c] = columns[c * kBatchRows + i];
  }
}

}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
