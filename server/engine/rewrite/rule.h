// A rewrite is a declaration: a pattern, a condition and a replacement.

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "server/engine/rewrite/pattern.h"

namespace tensord {

struct Rule {
  std::string_view name;
  std::string pattern;
  std::function<bool(const Match&)> when = nullptr;

  // Builds what takes the root's place. The rule does not apply if a kernel refuses that, or if it
  // has another dtype or rank, or sizes that cannot be the root's.
  std::function<Value(const Match&)> with;

  // Whether it applies even if other nodes read the results inside the pattern, which then stay.
  bool shares = false;
};

using Rules = std::vector<Rule>;

// Each in the file of its name.
Rules NormalFormRules();
Rules ActivationRules();
Rules NormalizationRules();
Rules AttentionRules();
Rules LayoutRules();
Rules ProductRules();
Rules QuantizationRules();
Rules PackingRules();

// For patterns: the products of `x` and the weights `w`.
inline constexpr char kFloatProduct[] = "_FusedMatMul(x, w, ...) | Convolution(x, w, ...)";
inline constexpr char kIntegerProduct[] =
    "MatMulInteger(x, w, ...) | ConvolutionInteger(x, w, ...)";

// For replacements. The kernel must exist.
inline const Kernel& KernelNamed(const Match& match, std::string_view name) {
  return **match.builder().options().registry->Find(name);
}

// For conditions.

inline bool IsFloat32(Value value) { return value.type() && value.dtype() == DType::kFloat32; }

// Whether constants that a replacement computes are folded, and so cost a call nothing.
inline bool FoldsConstants(const Match& match) {
  return match.builder().options().weights != nullptr;
}

// Whether PackingRules will pack `weights` as the second input of the product at the root.
bool CanPack(const Match& match, Value weights);

// Whether `value` is a float32 constant with neither infinities nor NaN.
bool IsFiniteConstant(Value value);

// Whether `value` has one element, or one for each position on the last axis of `of`, and no more
// axes than that.
bool IsPerChannel(Value value, Value of);

// Whether `value` is a constant with one element, which is neither 0, an infinity nor NaN.
bool IsFactor(Value value);

bool HasUnitStrides(Value convolution);

// False if the kernel has no such attribute.
inline bool HasFlag(const Attrs& attrs, std::string_view name) {
  return attrs.Declares(name) && attrs.Bool(name);
}

// The permutation of the Transpose that made `value`.
Dims PermutationOf(Value value);

// The permutation that swaps the last two of `rank` axes.
Dims SwappingLastTwo(int rank);

// The axes of the reduction that made `value`, in order.
Dims ReducedAxesOf(Value value);

}  // namespace tensord
