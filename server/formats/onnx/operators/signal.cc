// Fourier transforms and their windows. A complex number is a last axis of 2.

#include <array>
#include <cstdint>
#include <numbers>
#include <vector>

#include "server/formats/onnx/expressions.h"
#include "server/formats/onnx/operators/families.h"

namespace tensord::onnx {
namespace {

Value CosineWindow(Op& op, double a0, double a1, double a2 = 0) {
  const Value size = Cast(AsScalar(op[0]), DType::kFloat64);
  const Value i = Iota(Maximum(size, 0.0), DType::kFloat64);
  const Value angle = i * (2 * std::numbers::pi) / (op.Flag("periodic", true) ? size : size - 1);
  return Cast(Call("Cos", {angle * 2}) * a2 - Call("Cos", {angle}) * a1 + a0,
              op.Type("output_datatype", DType::kFloat32));
}

Value HammingWindow(Op& op) {
  const double alpha = op.version() < 29 ? 25.0 / 46 : 0.54;
  return CosineWindow(op, op.Float("alpha", alpha), op.Float("beta", 1 - alpha));
}

// As products in float64, for float64 and for short real signals. The FFT kernels have complex64.
Value ByDefinition(Value x, bool inverse) {
  const Value i = Iota(x.builder(), x.dim(-2));
  const Value turns =
      Cast(Call("Mod", {Unsqueeze(i, 1) * i, Integer(x.builder(), x.dim(-2))}), DType::kFloat64);
  const Value length = SizeLike(turns, x.dim(-2));
  const Value angles = turns * (inverse ? 2 * std::numbers::pi : -2 * std::numbers::pi) / length;
  const Value wide = Cast(x, DType::kFloat64);
  const Value turned = MatMul(Call("Sin", {angles}), wide);
  const Value y = MatMul(Call("Cos", {angles}), wide) +
                  Stack({-At(turned, -1, 1), At(turned, -1, 0)}, x.rank() - 1);
  return Cast(inverse ? y / length : y, x.dtype());
}

// Along the axis before the last, which has 1 or 2 parts.
Value Transform(const Op& op, Value x, bool inverse) {
  constexpr int64_t kMaxShort = 32;
  constexpr int64_t kMaxExact = 4096;
  const bool is_short = x.dim(-1) == 1 && x.dim(-2).constant().value_or(kMaxExact) <= kMaxShort;
  x = PadAxis(x, -1, 0, 2 - x.dim(-1));
  if (x.dtype() == DType::kFloat64)
    op.Require(op.Fixed(x.dim(-2)) <= kMaxExact,
               "a transform of float64 may have at most %d points", kMaxExact);
  if (x.dtype() == DType::kFloat64 || is_short) return ByDefinition(x, inverse);
  const Value y = Call(inverse ? "IFFT" : "FFT", {Call("Complex", {At(x, -1, 0), At(x, -1, 1)})});
  return Stack({Call("Real", {y}), Call("Imag", {y})}, y.rank());
}

Value FirstHalf(Value spectrum) {
  return Slice(spectrum, -2, 0, FloorDiv(spectrum.dim(-2), 2) + 1);
}

Value DFT(Op& op) {
  const int64_t axis = op.version() < 20 ? op.Int("axis", 1) : op.KnownInt(op.Optional(2), -2);
  Value x = MoveAxis(op[0], axis, -2);
  const bool inverse = op.Flag("inverse");
  const bool onesided = op.Flag("onesided");
  const Sizes given = op.Formulas(op.Optional(1));
  const Size length = !given.empty()        ? given[0]
                      : inverse && onesided ? (x.dim(-2) - 1) * 2
                                            : x.dim(-2);
  if (inverse && onesided) {
    // The other half mirrors this one, so each frequency that has a twin counts twice.
    x = PadAxis(x, -2, 0, FloorDiv(length, 2) + 1 - x.dim(-2));
    const Value i = Unsqueeze(Iota(op.builder(), x.dim(-2)), 1);
    x = x * Select((i > 0.0) & (i * 2 < Integer(op.builder(), length)), Number(x, 2), 1.0);
  }
  Value y = Transform(op, PadAxis(x, -2, 0, length - x.dim(-2)), inverse);
  if (onesided) y = inverse ? Slice(y, -1, 0, 1) : FirstHalf(y);
  return MoveAxis(y, -2, axis);
}

Value STFT(Op& op) {
  Builder& builder = op.builder();
  const Value x = op.Ranked(0, 2, 3).rank() == 2 ? Unsqueeze(op[0], 2) : op[0];
  const int64_t step = op.KnownInt(op[1]);
  const Size length = op.Optional(2) ? op[2].dim(0) : op.KnownInt(op[3]);
  op.Require(step >= 1, "frame_step must be at least 1, but is %d", step);
  const Value starts =
      Iota(builder, FloorDiv(x.dim(1) - length, step) + 1) * Integer(builder, step);
  const Value frames = Gather(x, Unsqueeze(starts, 1) + Iota(builder, length), 1);
  const Value y = Transform(op, Times(frames, Along(op.Optional(2), frames, 2)), false);
  return op.Flag("onesided", true) ? FirstHalf(y) : y;
}

Value MelWeightMatrix(Op& op) {
  const auto real = [](Value x) { return Cast(x, DType::kFloat64); };
  const auto number = [&](size_t input) { return real(AsScalar(op[input])); };
  // Mels are proportional to this.
  const auto pitch = [&](size_t input) { return Call("Log1p", {number(input) / 700}); };
  const Size bands = op.KnownInt(op[0]);
  const Value pitches =
      real(Iota(op.builder(), bands + 2)) * (pitch(4) - pitch(3)) / (number(0) + 2) + pitch(3);
  const Value edges = Floor((number(1) + 1) * Call("Expm1", {pitches}) * 700 / number(2));
  const auto [low, centre, high] =
      std::array{Slice(edges, 0, 0, bands), Slice(edges, 0, 1, bands), Slice(edges, 0, 2, bands)};
  const Value bin = Unsqueeze(real(Iota(op.builder(), op.KnownInt(op[1]) / 2 + 1)), 1);
  const Value slope =
      Select(bin < centre, (bin - low) / (centre - low), (high - bin) / (high - centre));
  return Cast(Select(Equal(bin, centre), Number(bin, 1), Maximum(slope, 0.0)),
              op.Type("output_datatype", DType::kFloat32));
}

}  // namespace

std::vector<Operator> SignalOperators() {
  return {
      {"HannWindow", [](Op& op) { return CosineWindow(op, 0.5, 0.5); }},
      {"HammingWindow", HammingWindow},
      {"BlackmanWindow", [](Op& op) { return CosineWindow(op, 0.42, 0.5, 0.08); }},
      {"DFT", DFT},
      {"STFT", STFT},
      {"MelWeightMatrix", MelWeightMatrix},
  };
}

}  // namespace tensord::onnx
