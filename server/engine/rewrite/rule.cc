#include "server/engine/rewrite/rule.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tensord {

bool IsFiniteConstant(Value value) {
  return value.constant() != nullptr && IsFloat32(value) &&
         std::ranges::all_of(value.constant()->values<float>(),
                             [](float x) { return std::isfinite(x); });
}

bool IsPerChannel(Value value, Value of) {
  const Size count = value.type()->num_elements();
  return value.rank() <= of.rank() &&
         (count == 1 || (value.rank() > 0 && count == of.dim(-1) && count == value.dim(-1)));
}

bool HasUnitStrides(Value convolution) {
  const Attrs& attrs = convolution.attrs();
  return attrs.Has("strides") &&
         std::ranges::all_of(attrs.Ints("strides"), [](int64_t stride) { return stride == 1; });
}

Dims PermutationOf(Value value) {
  Dims perm(value.rank());
  std::iota(perm.rbegin(), perm.rend(), 0);
  if (value.attrs().Has("perm")) perm = value.attrs().Ints("perm");
  for (int64_t& axis : perm) axis = value.axis(axis);
  return perm;
}

Dims SwappingLastTwo(int rank) {
  Dims perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  if (rank >= 2) std::swap(perm[rank - 2], perm[rank - 1]);
  return perm;
}

Dims ReducedAxesOf(Value value) {
  const Value x = value.input("x");
  const std::string_view attr = value.attrs().Declares("axis") ? "axis" : "reductionIndices";
  Dims axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  if (value.attrs().Has(attr)) axes = value.attrs().Ints(attr);
  for (int64_t& axis : axes) axis = x.axis(axis);
  std::ranges::sort(axes);
  return axes;
}

bool IsFactor(Value value) { return std::isnormal(static_cast<float>(value.number().value_or(0))); }

}  // namespace tensord
