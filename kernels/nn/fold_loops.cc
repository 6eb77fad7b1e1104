#include "kernels/nn/fold_loops.h"

#include <algorithm>
#include <array>
#include <limits>

// For each instruction set, from here on.
#include "kernels/core/simd.h"
//
#include "kernels/elementwise/activations-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::nn::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// An operation folds the taps of one window, for one vector of channels:
//
//   Start(d) is the state before any tap,
//   Add(d, state, source, tap) takes in the elements at those offsets of x and the filter, and
//   Finish(d, state, target, channel, taps) writes the result at that offset.
//
// kInterleaved is how many such folds run side by side, to hide the latency of Add.

struct WeightedSum {
  using Lane = float;
  static constexpr int kInterleaved = 4;

  template <class D>
  HWY_INLINE auto Start(D d) const {
    return hn::Zero(d);
  }
  template <class D, class V>
  HWY_INLINE V Add(D d, V sum, int64_t source, int64_t tap) const {
    return hn::MulAdd(hn::LoadU(d, x + source), hn::LoadU(d, filter + tap), sum);
  }
  template <class D, class V>
  HWY_INLINE void Finish(D d, V sum, int64_t target, int64_t channel, int64_t /*taps*/) const {
    namespace ops = elementwise::HWY_NAMESPACE;
    if (job.bias != nullptr) sum = hn::Add(sum, hn::LoadU(d, job.bias + channel));
    if (job.activation == linalg::Activation::kRelu) sum = ops::Relu::Vector(d, sum);
    if (job.activation == linalg::Activation::kRelu6) sum = ops::Relu6::Vector(d, sum);
    hn::StoreU(sum, d, y + target);
  }

  const FoldJob& job;
  const float* x = static_cast<const float*>(job.x);
  const float* filter = static_cast<const float*>(job.filter);
  float* y = static_cast<float*>(job.y);
};

struct Mean {
  using Lane = double;
  static constexpr int kInterleaved = 4;

  template <class D>
  HWY_INLINE auto Start(D d) const {
    return hn::Zero(d);
  }
  template <class D, class V>
  HWY_INLINE V Add(D d, V sum, int64_t source, int64_t /*tap*/) const {
    return hn::Add(sum, hn::PromoteTo(d, hn::LoadU(hn::Rebind<float, D>(), x + source)));
  }
  template <class D, class V>
  HWY_INLINE void Finish(D d, V sum, int64_t target, int64_t /*channel*/, int64_t taps) const {
    const hn::Rebind<float, D> floats;
    const V mean = taps == 0 ? hn::Set(d, job.if_empty)
                             : hn::Mul(sum, hn::Set(d, 1 / static_cast<double>(taps)));
    hn::StoreU(hn::DemoteTo(floats, mean), floats, y + target);
  }

  const FoldJob& job;
  const float* x = static_cast<const float*>(job.x);
  float* y = static_cast<float*>(job.y);
};

struct Maximum {
  using Lane = float;
  static constexpr int kInterleaved = 4;

  template <class D>
  HWY_INLINE auto Start(D d) const {
    return hn::Set(d, -std::numeric_limits<float>::infinity());
  }
  template <class D, class V>
  HWY_INLINE V Add(D d, V largest, int64_t source, int64_t /*tap*/) const {
    const V value = hn::LoadU(d, x + source);
    // x86's maximum is its second operand if either is NaN.
    return HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX2
               ? hn::Max(value, largest)
               : hn::IfThenElse(hn::Gt(value, largest), value, largest);
  }
  template <class D, class V>
  HWY_INLINE void Finish(D d, V largest, int64_t target, int64_t /*channel*/,
                         int64_t /*taps*/) const {
    hn::StoreU(largest, d, y + target);
  }

  const FoldJob& job;
  const float* x = static_cast<const float*>(job.x);
  float* y = static_cast<float*>(job.y);
};

// Of equal values it keeps the one that it sees last.
template <class T>
struct Largest {
  using Lane = T;
  static constexpr int kInterleaved = 1;

  template <class D>
  struct State {
    using Places = hn::Vec<hn::RebindToSigned<D>>;

    // GCC would not compile an implicit constructor for the SIMD target, as NEON's vectors need.
    HWY_INLINE State() {}  // NOLINT(modernize-use-equals-default)
    HWY_INLINE State(hn::Vec<D> value, Places place) : value(value), place(place) {}

    hn::Vec<D> value;
    Places place;  // Of the vector's first channel.
  };

  template <class D>
  HWY_INLINE State<D> Start(D d) const {
    using Limits = std::numeric_limits<T>;
    return {hn::Set(d, Limits::has_infinity ? -Limits::infinity() : Limits::lowest()),
            hn::Set(hn::RebindToSigned<D>(), -1)};
  }
  template <class D>
  HWY_INLINE State<D> Add(D d, State<D> best, int64_t source, int64_t tap) const {
    const hn::RebindToSigned<D> ints;
    auto value = hn::LoadU(d, x + source);
    if (filter != nullptr) value = hn::Add(value, hn::LoadU(d, filter + tap));
    const auto wins = hn::Or(hn::Gt(value, best.value), hn::Eq(value, best.value));
    const auto place = hn::Set(ints, static_cast<int32_t>(job.locate_in_filter ? tap : source));
    return {hn::IfThenElse(wins, value, best.value),
            hn::IfThenElse(hn::RebindMask(ints, wins), place, best.place)};
  }
  template <class D>
  HWY_INLINE void Finish(D d, State<D> best, int64_t target, int64_t /*channel*/,
                         int64_t /*taps*/) const {
    const hn::RebindToSigned<D> ints;
    if (values != nullptr) hn::StoreU(best.value, d, values + target);
    if (places == nullptr) return;
    const auto channels = hn::IfThenZeroElse(hn::Lt(best.place, hn::Zero(ints)), hn::Iota(ints, 0));
    hn::StoreU(hn::Add(best.place, channels), ints, places + target);
  }

  const FoldJob& job;
  const T* x = static_cast<const T*>(job.x);
  const T* filter = static_cast<const T*>(job.filter);
  T* values = static_cast<T*>(job.y);
  int32_t* places = job.places;
};

// Offsets into x, the filter and the result, in elements.
struct Offsets {
  int64_t source;
  int64_t tap;
  int64_t target;
  int64_t channel;
};

// kCount folds, `apart` from one another.
template <int kCount, class Op, class D>
HWY_INLINE void FoldSideBySide(const Op& op, D d, const FoldJob& job,
                               const std::array<int64_t, 3>& counts, Offsets at, Offsets apart) {
  decltype(op.Start(d)) states[kCount];
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) states[i] = op.Start(d);
  for (int64_t z = 0; z < counts[0]; ++z) {
    for (int64_t y = 0; y < counts[1] && !job.cancellation->cancelled(); ++y) {
      int64_t source = at.source + z * job.steps.source[0] + y * job.steps.source[1];
      int64_t tap = at.tap + z * job.steps.tap[0] + y * job.steps.tap[1];
      for (int64_t x = 0; x < counts[2]; ++x) {
#pragma GCC unroll 8
        for (int i = 0; i < kCount; ++i) {
          states[i] = op.Add(d, states[i], source + i * apart.source, tap + i * apart.tap);
        }
        source += job.steps.source[2];
        tap += job.steps.tap[2];
      }
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) {
    op.Finish(d, states[i], at.target + i * apart.target, at.channel + i * apart.channel,
              counts[0] * counts[1] * counts[2]);
  }
}

// The same for kCount windows of one plane that are squares of kSide taps, and kStride taps apart.
// Windows that overlap then share their loads.
template <int kCount, int kSide, int kStride, class Op, class D>
HWY_INLINE void Slide(const Op& op, D d, const FoldJob& job, Offsets at) {
  const int64_t step = job.channels;
  decltype(op.Start(d)) states[kCount];
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i) states[i] = op.Start(d);
#pragma GCC unroll 3
  for (int y = 0; y < kSide; ++y, at.source += job.steps.source[1], at.tap += job.steps.tap[1]) {
    int64_t source = at.source;
#pragma GCC unroll 16
    for (int column = 0; column < (kCount - 1) * kStride + kSide; ++column, source += step) {
#pragma GCC unroll 3
      for (int x = 0; x < kSide; ++x) {
        const int i = (column - x) / kStride;
        if (column < x || (column - x) % kStride != 0 || i >= kCount) continue;
        states[i] = op.Add(d, states[i], source, at.tap + x * step);
      }
    }
  }
#pragma GCC unroll 8
  for (int i = 0; i < kCount; ++i)
    op.Finish(d, states[i], at.target + i * step, at.channel, kSide * kSide);
}

// Calls `visit(start)` on pieces of `length` that cover [0, size). Requires length <= size. The
// last piece overlaps the one before it, which is cheaper than a loop for what is left.
template <class Visitor>
HWY_INLINE void Cover(int64_t size, int64_t length, const Visitor& visit) {
  for (int64_t start = 0; start < size; start += length) visit(std::min(start, size - length));
}

template <int kLanes, class Op>
HWY_FLATTEN void FoldRun(const FoldJob& shared_job, const Run& shared_run) {
  // Copies, which the compiler knows that no store changes.
  const FoldJob job = shared_job;
  const Run run = shared_run;
  const Op op = {job};
  constexpr int kCount = Op::kInterleaved;
  const hn::CappedTag<typename Op::Lane, kLanes> d;
  const int64_t channels = job.channels;
  Offsets first = {run.source * channels, run.tap * job.filter_channels, run.pixel * channels};
  for (int axis = 0; job.backwards && axis < 3; ++axis) {
    first.source -= (run.counts[axis] - 1) * job.steps.source[axis];
    first.tap -= (run.counts[axis] - 1) * job.steps.tap[axis];
  }
  const auto at = [&](int64_t pixel, int64_t channel) {
    return Offsets{first.source + pixel * job.steps.next_window + channel, first.tap + channel,
                   first.target + pixel * channels + channel, channel};
  };

  if constexpr (kCount > 1 && kLanes >= 4) {
    const auto slides = [&]<int kWindows, int kSide, int kStride>() HWY_ATTR {
      if (run.length < kWindows || run.counts != std::array<int64_t, 3>{1, kSide, kSide} ||
          job.steps.next_window != kStride * channels)
        return false;
      Cover(run.length, kWindows, [&](int64_t pixel) HWY_ATTR {
        Cover(channels, kLanes, [&](int64_t channel) HWY_ATTR {
          Slide<kWindows, kSide, kStride>(op, d, job, at(pixel, channel));
        });
      });
      return true;
    };
    if (job.steps.source[2] == channels &&
        (slides.template operator()<6, 3, 1>() || slides.template operator()<5, 3, 1>() ||
         slides.template operator()<6, 3, 2>() || slides.template operator()<4, 2, 2>())) {
      return;
    }
  }
  if (kCount > 1 && run.length >= kCount) {
    const Offsets pixels_apart = {job.steps.next_window, 0, channels};
    Cover(run.length, kCount, [&](int64_t pixel) HWY_ATTR {
      Cover(channels, kLanes, [&](int64_t channel) HWY_ATTR {
        FoldSideBySide<kCount>(op, d, job, run.counts, at(pixel, channel), pixels_apart);
      });
    });
    return;
  }
  for (int64_t pixel = 0; pixel < run.length; ++pixel) {
    if (kCount > 1 && channels >= kCount * kLanes) {
      Cover(channels, kCount * kLanes, [&](int64_t channel) HWY_ATTR {
        FoldSideBySide<kCount>(op, d, job, run.counts, at(pixel, channel),
                               {kLanes, kLanes, kLanes, kLanes});
      });
    } else {
      Cover(channels, kLanes, [&](int64_t channel) HWY_ATTR {
        FoldSideBySide<1>(op, d, job, run.counts, at(pixel, channel), {});
      });
    }
  }
}

// The loop with the widest vectors that `channels` fill.
template <class Op, int kLanes = hn::MaxLanes(hn::ScalableTag<typename Op::Lane>())>
FoldLoop WidestLoop(int64_t channels) {
  if constexpr (kLanes > 1) {
    if (channels < kLanes) return WidestLoop<Op, (kLanes > 4 ? kLanes / 2 : 1)>(channels);
  }
  return FoldRun<kLanes, Op>;
}

FoldLoop ChooseLoop(FoldKind kind, int64_t channels) {
  switch (kind) {
    case FoldKind::kWeightedSum:
      return WidestLoop<WeightedSum>(channels);
    case FoldKind::kMean:
      return WidestLoop<Mean>(channels);
    case FoldKind::kMaximum:
      return WidestLoop<Maximum>(channels);
    case FoldKind::kLargestFloat:
      return WidestLoop<Largest<float>>(channels);
    case FoldKind::kLargestInt:
      break;
  }
  return WidestLoop<Largest<int32_t>>(channels);
}

}  // namespace
}  // namespace tensord::nn::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord::nn {

FoldLoop ChooseFoldLoop(FoldKind kind, int64_t channels) {
  return TENSORD_DISPATCH(ChooseLoop)(kind, channels);
}

}  // namespace tensord::nn
#endif
