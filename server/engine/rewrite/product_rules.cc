// Matrix products and convolutions take in what surrounds them: padding, factors, a bias, a
// residual and an activation.

#include <algorithm>
#include <cmath>

#include "absl/strings/substitute.h"
#include "server/engine/rewrite/rule.h"

namespace tensord {
namespace {

// `pattern`, with the product `p` of `x` and the weights `w` for each $0.
std::string Around(const char* pattern) {
  return absl::Substitute(pattern, absl::Substitute("p:($0 | $1)", kFloatProduct, kIntegerProduct));
}

std::string_view WeightsInput(Value product) {
  return product.producer()->call->kernel().inputs[1].name;
}

bool OperandsAreFloat32(const Match& m) { return std::ranges::all_of(m.root.inputs(), IsFloat32); }
bool IsLinear(const Match& m) {
  return IsFloat32(m["p"]) && m["p"].attrs().String("activation") == "linear";
}
bool EndsWithBias(const Match& m) { return IsLinear(m) && !m["p"].input("residual"); }

bool IsChannelOperand(const Match& m, Value value) {
  return IsFloat32(value) && IsPerChannel(value, m["p"]);
}

Value AsConvolution(const Match& m) {
  Args changes;
  if (m["depthwise"]) {
    const Sizes& dims = m["w"].dims();
    changes = {{"filter", Reshape(m["w"], {dims[0], dims[1], 1, dims[2] * dims[3]})},
               {"groups", dims[2]}};
  }
  return m.builder().CallLike(m.root, KernelNamed(m, "Convolution"), changes);
}

// Whether the largest element is so near 1 that products of two such neither overflow nor vanish.
bool IsModerate(Value value) {
  constexpr float kLimit = 1e12;
  if (!IsFiniteConstant(value)) return false;
  float largest = 0;
  for (const float x : value.constant()->values<float>()) largest = std::max(largest, std::abs(x));
  return largest < kLimit && largest > 1 / kLimit;
}

bool CanScaleWeights(const Match& m) {
  return FoldsConstants(m) && EndsWithBias(m) && !m.IsShared(m["w"]) && IsModerate(m["w"]);
}

Value ScaleWeights(const Match& m) {
  const Value p = m["p"];
  const bool is_transposed = HasFlag(p.attrs(), "transposeB");
  Args changes = {
      {WeightsInput(p), m["w"] * Reshape(m["s"], is_transposed ? Sizes{-1, 1} : Sizes{-1})}};
  if (const Value bias = p.input("bias")) changes.emplace_back("bias", bias * m["s"]);
  return m.builder().CallLike(p, changes);
}

bool CanFoldBatchNorm(const Match& m) {
  const Values inputs = m.root.inputs();
  return CanScaleWeights(m) && std::all_of(inputs.begin() + 1, inputs.end(), [&](Value value) {
           return IsFiniteConstant(value) && IsPerChannel(value, m["p"]);
         });
}

Value FoldBatchNorm(const Match& m) {
  const Value norm = m.root;
  Value factor =
      m.builder().Call("Rsqrt", {norm.input("variance") + norm.attrs().Float("varianceEpsilon")});
  if (norm.input("scale")) factor = factor * norm.input("scale");
  if (!IsModerate(factor)) return m.root;
  const Value shift = norm.input("mean") * factor * -1;
  return m["p"] * factor + (norm.input("offset") ? shift + norm.input("offset") : shift);
}

// A padded zero times an infinite weight is NaN, which a convolution's own padding does not
// compute.
bool PadsPixelsWithZeros(const Match& m) {
  const Attrs& pad = m["pad"].attrs();
  const auto is_zero = [](const AttrValue& value) {
    return value.is_null() || value == 0 || value == 0.0;
  };
  if (!pad.Has("paddings") || !is_zero(pad.Value("constantValue"))) return false;
  const auto pairs = pad.IntPairs("paddings");
  const std::pair<int64_t, int64_t> none;
  return pairs.front() == none && pairs.back() == none && m.root.attrs().Value("pad") == "valid" &&
         IsFiniteConstant(m["w"]);
}

Rule Activation(std::string_view name, const char* pattern) {
  return {.name = name, .pattern = Around(pattern), .when = IsLinear, .with = [=](const Match& m) {
            return m.builder().CallLike(m["p"], {{"activation", std::string(name)}});
          }};
}

}  // namespace

Rules ProductRules() {
  return {
      {.name = "one matrix product",
       .pattern = "BatchMatMul(a, b)",
       .when = OperandsAreFloat32,
       .with =
           [](const Match& m) {
             return m.builder().CallLike(m.root, KernelNamed(m, "_FusedMatMul"), {});
           }},
      {.name = "one convolution",
       .pattern = "Conv2D(x, w) | FusedConv2D(x, w, ...) | Conv3D(x, w) | "
                  "depthwise:(DepthwiseConv2dNative(x, w) | FusedDepthwiseConv2D(x, w, ...))",
       .when =
           [](const Match& m) {
             return OperandsAreFloat32(m) && m["w"].type()->ToStatic() &&
                    !m.root.attrs().String("dataFormat").starts_with("NC");
           },
       .with = AsConvolution},
      {.name = "narrow weights",
       .pattern = "_FusedMatMul(x, Cast(w), ...) | Convolution(x, Cast(w), ...)",
       .when =
           [](const Match& m) {
             return m["w"].dtype() == DType::kFloat16 && OperandsAreFloat32(m) &&
                    CanPack(m, m["w"]);
           },
       .with =
           [](const Match& m) {
             return m.builder().CallLike(m.root, {{WeightsInput(m.root), m["w"]}});
           },
       .shares = true},
      {.name = "padding",
       .pattern = "Convolution(pad:PadV2(x), w, ...)",
       .when = PadsPixelsWithZeros,
       .with =
           [](const Match& m) {
             return m.builder().CallLike(m.root, {{"x", m["x"]},
                                                  {"pad", m["pad"].attrs().Value("paddings")},
                                                  {"dimRoundingMode", kNullAttr}});
           },
       .shares = true},
      {.name = "batch normalization",
       .pattern = Around("FusedBatchNorm($0, ...)"),
       .when = CanFoldBatchNorm,
       .with = FoldBatchNorm},
      {.name = "scaled weights",
       .pattern = Around("$0 * s"),
       .when =
           [](const Match& m) {
             return IsModerate(m["s"]) && IsPerChannel(m["s"], m["p"]) && CanScaleWeights(m);
           },
       .with = ScaleWeights},
      {.name = "bias",
       .pattern = Around("$0 + b"),
       .when =
           [](const Match& m) {
             return EndsWithBias(m) && IsChannelOperand(m, m["b"]) && m["b"] != m["p"];
           },
       .with =
           [](const Match& m) {
             const Value bias = m["p"].input("bias");
             return m.builder().CallLike(m["p"], {{"bias", bias ? bias + m["b"] : m["b"]}});
           }},
      {.name = "residual",
       .pattern = Around("$0 + r"),
       .when =
           [](const Match& m) {
             return EndsWithBias(m) && m["r"].type() == m["p"].type() && m["r"] != m["p"];
           },
       .with = [](const Match& m) { return m.builder().CallLike(m["p"], {{"residual", m["r"]}}); }},
      Activation("relu", "Relu($0)"),
      Activation("relu6", "Relu6($0)"),
      Activation("elu", "Elu($0)"),
      Activation("sigmoid", "Sigmoid($0)"),
      Activation("swish", "$0 * Sigmoid($0)"),
      {.name = "gelu",
       .pattern = Around("Gelu($0)"),
       .when = IsLinear,
       .with =
           [](const Match& m) {
             return m.builder().CallLike(
                 m["p"],
                 {{"activation", m.root.attrs().Bool("approximate") ? "geluTanh" : "gelu"}});
           }},
      {.name = "leakyrelu",
       .pattern = Around("LeakyRelu($0)"),
       .when = IsLinear,
       .with =
           [](const Match& m) {
             return m.builder().CallLike(
                 m["p"],
                 {{"activation", "leakyrelu"}, {"leakyreluAlpha", m.root.attrs().Float("alpha")}});
           }},
      {.name = "prelu",
       .pattern = Around("Prelu($0, slope)"),
       .when =
           [](const Match& m) {
             return IsLinear(m) && IsChannelOperand(m, m["slope"]) && m["slope"] != m["p"];
           },
       .with =
           [](const Match& m) {
             return m.builder().CallLike(
                 m["p"], {{"activation", "prelu"}, {"preluActivationWeights", m["slope"]}});
           }},
  };
}

}  // namespace tensord
