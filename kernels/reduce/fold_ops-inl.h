// The operations that reductions fold with. Each has
//   In, Partial          the types of an element (and of the result) and of a running result
//   kIdentity            the running result of no elements
//   Lift(d, p)           the elements at p as running results
//   Combine(a, b)        two running results as one
//   Finish(partial, n)   the result of n elements
//   Next                 the operation that folds running results further

#if defined(TENSORD_REDUCE_FOLD_OPS_INL_H_) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORD_REDUCE_FOLD_OPS_INL_H_
#undef TENSORD_REDUCE_FOLD_OPS_INL_H_
#else
#define TENSORD_REDUCE_FOLD_OPS_INL_H_
#endif

#include <hwy/highway.h>

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "kernels/reduce/axis.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::reduce::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Sums and products. Float32 is carried in float64, which is more accurate than any order of
// float32 additions and still keeps up with memory.
template <Operator kOperator, class T>
struct Accumulate {
  using In = T;
  using Partial = std::conditional_t<std::is_floating_point_v<T>, double, T>;
  using Next = Accumulate<kOperator, Partial>;
  static constexpr Partial kIdentity = kOperator == Operator::kAdd ? 0 : 1;

  template <class D>
  static HWY_INLINE hn::Vec<D> Lift(D d, const In* p) {
    const auto elements = hn::LoadU(hn::Rebind<In, D>(), p);
    if constexpr (std::is_same_v<In, Partial>) {
      return elements;
    } else {
      return hn::PromoteTo(d, elements);
    }
  }
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    if constexpr (kOperator == Operator::kAdd) {
      return hn::Add(a, b);
    } else {
      return hn::Mul(a, b);
    }
  }
  static T Finish(Partial partial, int64_t) { return static_cast<T>(partial); }
};

template <class T>
struct Average : Accumulate<Operator::kAdd, T> {
  static T Finish(double sum, int64_t n) { return static_cast<T>(sum / static_cast<double>(n)); }
};

// The largest or smallest of integers. uint8_t stands for bool.
template <Extreme kExtreme, class T>
struct IntegerExtreme {
  using In = T;
  using Partial = T;
  using Next = IntegerExtreme;
  static constexpr T kHighest = sizeof(T) == 1 ? 1 : std::numeric_limits<T>::max();
  static constexpr T kIdentity =
      kExtreme == Extreme::kLargest ? std::numeric_limits<T>::lowest() : kHighest;

  template <class D>
  static HWY_INLINE hn::Vec<D> Lift(D d, const T* p) {
    return hn::LoadU(d, p);
  }
  template <class V>
  static HWY_INLINE V Combine(V a, V b) {
    return kExtreme == Extreme::kLargest ? hn::Max(a, b) : hn::Min(a, b);
  }
  static T Finish(T partial, int64_t) { return partial; }
};

// The largest or smallest of floats, found among integer keys that sort as the floats do, with -0
// below +0. The keys are rotated so that the NaNs of both signs lie at the winning end.
template <Extreme kExtreme, class T>
struct FloatExtreme : IntegerExtreme<kExtreme, hwy::MakeSigned<T>> {
  using In = T;
  using Key = hwy::MakeSigned<T>;
  using Bits = hwy::MakeUnsigned<T>;
  static constexpr Key kMagnitude = std::numeric_limits<Key>::max();
  static constexpr Key kNansPerSign = (Key{1} << (std::numeric_limits<T>::digits - 1)) - 1;
  static constexpr Key kRotation = kExtreme == Extreme::kLargest ? -kNansPerSign : kNansPerSign;

  template <class D>
  static HWY_INLINE hn::Vec<D> Lift(D d, const T* p) {
    const auto bits = hn::BitCast(d, hn::LoadU(hn::Rebind<T, D>(), p));
    const auto flip = hn::And(hn::BroadcastSignBit(bits), hn::Set(d, kMagnitude));
    return hn::Add(hn::Xor(bits, flip), hn::Set(d, kRotation));
  }
  static T Finish(Key rotated, int64_t) {
    const auto key = static_cast<Key>(static_cast<Bits>(rotated) - static_cast<Bits>(kRotation));
    return std::bit_cast<T>(key < 0 ? key ^ kMagnitude : key);
  }
};

}  // namespace tensord::reduce::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
