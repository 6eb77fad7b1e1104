// Products and sums of dequantized bytes are computed on the bytes, and integer products take in
// the scale that follows them and the quantization after that.

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "absl/strings/substitute.h"
#include "kernels/linalg/units.h"
#include "kernels/nn/winograd.h"
#include "server/engine/rewrite/rule.h"

namespace tensord {
namespace {

bool IsBytes(Value value) {
  return value.type() && (value.dtype() == DType::kInt8 || value.dtype() == DType::kUint8);
}

// Whether `zero` is a constant of whole numbers that `dtype` holds.
bool FitsBytes(Value zero, DType dtype) {
  const float low = dtype == DType::kInt8 ? -128 : 0;
  return IsFiniteConstant(zero) &&
         std::ranges::all_of(zero.constant()->values<float>(), [low](float x) {
           return x >= low && x <= low + 255 && x == static_cast<float>(static_cast<int>(x));
         });
}

// (Cast(bytes) - zero) * scale with constants, perhaps transposed afterwards.
struct Dequantized {
  static std::optional<Dequantized> Of(Value value) {
    Dequantized found;
    if (value.IsMadeBy("Transpose") && value.producer()->feeds.empty()) {
      found.perm = PermutationOf(value);
      value = value.inputs()[0];
    }
    if (!value.IsMadeBy("Multiply") || !IsFloat32(value)) return std::nullopt;
    const Values factors = value.inputs();
    const int constant = factors[0].constant() != nullptr ? 0 : 1;
    found.scale = factors[constant];
    Value rest = factors[1 - constant];
    if (rest.IsMadeBy("Sub")) {
      found.zero = rest.inputs()[1];
      rest = rest.inputs()[0];
    }
    if (!rest.IsMadeBy("Cast") || !IsFloat32(rest) || !IsFiniteConstant(found.scale))
      return std::nullopt;
    found.bytes = rest.inputs()[0];
    if (!IsBytes(found.bytes) || found.bytes.dims() != value.dims() ||
        (found.zero && !FitsBytes(found.zero, found.bytes.dtype()))) {
      return std::nullopt;
    }
    return found;
  }

  // Whether the scale and the zero point vary along no axis, or only along the last once
  // transposed.
  bool VariesAtMost(bool by_column) const {
    const int last = perm.empty() ? bytes.rank() - 1 : static_cast<int>(perm.back());
    return std::ranges::all_of(std::array{scale, zero}, [&](Value value) {
      if (!value || value.constant()->num_elements() == 1) return true;
      const int axis = last - (bytes.rank() - value.rank());
      return by_column && axis >= 0 &&
             value.constant()->dim(axis) == value.constant()->num_elements();
    });
  }

  Value Bytes() const { return perm.empty() ? bytes : Transpose(bytes, perm); }
  Value Zero() const { return zero ? Cast(Reshape(zero, {-1}), bytes.dtype()) : Value(); }

  Value bytes;
  Value zero;
  Value scale;
  Dims perm;
};

bool IsConvolution(const Match& m) { return m.root.attrs().Declares("groups"); }

std::optional<Dequantized> WeightsOf(const Match& m) {
  std::optional<Dequantized> w = Dequantized::Of(m["w"]);
  if (!w || w->bytes.constant() == nullptr) return std::nullopt;
  if (HasFlag(m.root.attrs(), "transposeB")) w->perm = w->perm == Dims{1, 0} ? Dims() : Dims{1, 0};
  return w;
}

bool CanComputeOnBytes(const Match& m) {
  const std::optional<Dequantized> x = Dequantized::Of(m["x"]);
  const std::optional<Dequantized> w = WeightsOf(m);
  if (!FoldsConstants(m) || !x || !w) return false;
  const Attrs& attrs = m.root.attrs();
  if (!IsConvolution(m)) {
    return !attrs.Bool("transposeA") && w->bytes.rank() == 2 && x->VariesAtMost(false) &&
           w->VariesAtMost(true);
  }
  // Without dot products of bytes, Winograd's method on floats is faster.
  const bool by_points = !linalg::AvailableUnits().byte_dots && HasUnitStrides(m.root) &&
                         nn::SuitsWinograd(m["w"].type()->ToStatic()->shape);
  return attrs.Int("groups") == 1 && !by_points && x->VariesAtMost(false) && w->VariesAtMost(true);
}

Value ComputeOnBytes(const Match& m) {
  const Dequantized x = Dequantized::Of(m["x"]).value();
  const Dequantized w = WeightsOf(m).value();
  const Kernel& kernel = KernelNamed(m, IsConvolution(m) ? "ConvolutionInteger" : "MatMulInteger");
  Args changes = {{kernel.inputs[0].name, x.Bytes()},
                  {kernel.inputs[1].name, w.Bytes()},
                  {"scale", Reshape(x.scale, {}) * Reshape(w.scale, {-1})}};
  if (x.zero) changes.emplace_back(kernel.inputs[2].name, x.Zero());
  if (w.zero) changes.emplace_back(kernel.inputs[3].name, w.Zero());
  return m.builder().CallLike(m.root, kernel, changes);
}

// Whether the root is `Cast(Round(... / s) + z)` with one scale and one zero point.
bool Quantizes(const Match& m) {
  return IsBytes(m.root) && IsFloat32(m["s"]) && m["s"].number() && m["z"].number() &&
         FitsBytes(m["z"], m.root.dtype());
}

bool CanAddBytes(const Match& m) {
  return Quantizes(m) && std::ranges::all_of(std::array{m["a"], m["b"]}, [&](Value term) {
           const std::optional<Dequantized> x = Dequantized::Of(term);
           return x && x->perm.empty() && x->VariesAtMost(false) &&
                  x->bytes.type() == m.root.type();
         });
}

Value AddBytes(const Match& m) {
  const Dequantized a = Dequantized::Of(m["a"]).value();
  const Dequantized b = Dequantized::Of(m["b"]).value();
  const auto real = [](Value x) { return x ? x.number().value() : 0; };
  const auto whole = [&](Value x) { return static_cast<int64_t>(real(x)); };
  return m.builder().Call("AddQuantized", {a.bytes, b.bytes},
                          {{"scales", AttrValue::List{real(a.scale), real(b.scale), real(m["s"])}},
                           {"zeroPoints", Dims{whole(a.zero), whole(b.zero), whole(m["z"])}}});
}

}  // namespace

Rules QuantizationRules() {
  return {
      {.name = "product of bytes",
       .pattern = kFloatProduct,
       .when = CanComputeOnBytes,
       .with = ComputeOnBytes},
      {.name = "scaled sums",
       .pattern = absl::Substitute("Cast(p:($0)) * s", kIntegerProduct),
       .when =
           [](const Match& m) {
             return m["p"].dtype() == DType::kInt32 && IsFloat32(m.root) && IsFloat32(m["s"]) &&
                    IsPerChannel(m["s"], m["p"]);
           },
       .with =
           [](const Match& m) {
             return m.builder().CallLike(m["p"], {{"scale", Reshape(m["s"], {-1})}});
           }},
      {.name = "quantized result",
       .pattern = absl::Substitute("Cast(Round(p:($0) / s) + z)", kIntegerProduct),
       .when = [](const Match& m) { return IsFloat32(m["p"]) && Quantizes(m); },
       .with =
           [](const Match& m) {
             return m.builder().CallLike(
                 m["p"], {{"yScale", m["s"]}, {"yZeroPoint", Cast(m["z"], m.root.dtype())}});
           }},
      {.name = "sum of bytes",
       .pattern = "Cast(Round((a + b) / s) + z)",
       .when = CanAddBytes,
       .with = AddBytes},
  };
}

}  // namespace tensord
