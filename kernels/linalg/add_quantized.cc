#include <algorithm>
#include <array>
#include <vector>

#include "kernels/core/shape_rule.h"
#include "kernels/linalg/integer_loops.h"
#include "kernels/linalg/kernels.h"

namespace tensord::linalg {
namespace {

constexpr Nanoseconds kCostPerElement = 0.15;

absl::StatusOr<Plan> PlanAddQuantized(const CallSpec& call) {
  const TensorSpec& a = call.input(0);
  if (call.input(1) != a) {
    return InvalidArgument("b must have the dtype and shape of a %s, got %s", a, call.input(1));
  }
  const std::vector<double> scales = call.attrs().Floats("scales");
  const Dims zeros = call.attrs().Ints("zeroPoints");
  std::array<Quantization, 3> each;
  const bool is_signed = a.dtype == DType::kInt8;
  const auto fits = [=](int64_t zero) {
    return zero >= (is_signed ? -128 : 0) && zero <= (is_signed ? 127 : 255);
  };
  if (scales.size() != each.size()) {
    return InvalidArgument("scales must have 3 entries, got %s",
                           call.attrs().Value("scales").ToString());
  }
  if (zeros.size() != each.size() || !std::ranges::all_of(zeros, fits)) {
    return InvalidArgument("zeroPoints must be 3 values of %s, got %s", a.dtype,
                           call.attrs().Value("zeroPoints").ToString());
  }
  for (size_t i = 0; i < each.size(); ++i)
    each[i] = {static_cast<float>(scales[i]), static_cast<int32_t>(zeros[i]), is_signed};

  const auto run = [each](RunContext& context) {
    const auto add = ChooseIntegerLoops().add;
    return context.ParallelFor(
        context.output().num_elements(), kCostPerElement, [&](int64_t begin, int64_t end) {
          add(context.input(0).data<uint8_t>() + begin, context.input(1).data<uint8_t>() + begin,
              end - begin, each, context.output().mutable_data<uint8_t>() + begin);
        });
  };
  return Plan{.outputs = {a},
              .cost = kCostPerElement * static_cast<double>(a.num_elements()),
              .run = run,
              .in_place = {0, 1}};
}

}  // namespace

Kernel AddQuantized() {
  return {.name = "AddQuantized",
          .doc =
              "Adds a and b, which stand for (byte - zero point) * scale, in float32, and rounds "
              "the sum to the nearest such byte.",
          .inputs = {{"a", kByteTypes}, {"b", kByteTypes}},
          .attrs = {{.name = "scales", .type = AttrType::kFloats, .doc = "Of a, b and the result."},
                    {.name = "zeroPoints", .type = AttrType::kInts, .doc = "Likewise."}},
          .example = "a=uint8:[1,2,250] b=uint8:[4,6,200] scales=[1,0.5,1] zeroPoints=[0,2,0]",
          .plan = PlanAddQuantized,
          .shapes = LikeFirstInput};
}

}  // namespace tensord::linalg
