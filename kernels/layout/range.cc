// Range and LinSpace.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/core/convert.h"
#include "kernels/core/status_macros.h"
#include "kernels/layout/family.h"
#include "kernels/layout/progression.h"

namespace tensord::layout {
namespace {

constexpr Nanoseconds kCostPerTerm = 0.6;

template <class T>
absl::Status WriteTerms(RunContext& context, T start, T step) {
  Tensor& y = context.output();
  const int64_t element_bytes = ElementBytes(y.dtype());
  return context.ParallelFor(y.num_elements(), kCostPerTerm, [&](int64_t begin, int64_t end) {
    constexpr int64_t kBatch = 512;
    std::array<T, kBatch> terms;
    for (int64_t first = begin; first < end; first += kBatch) {
      const auto count = static_cast<int32_t>(std::min(kBatch, end - first));
      for (int32_t i = 0; i < count; ++i) terms[i] = Term(start, step, first, i);
      ConvertElements(kDTypeOf<T>, terms.data(), y.dtype(),
                      y.mutable_data() + first * element_bytes, count);
    }
  });
}

template <class T>
Plan RangePlan(DType dtype, T start, T stop, T step) {
  if (step == 1 && stop < start) step = -1;
  const int64_t count = CountTerms(start, stop, step);
  return {.outputs = {{dtype, {count}}},
          .cost = kCostPerTerm * static_cast<double>(count),
          .run = [=](RunContext& context) { return WriteTerms(context, start, step); }};
}

absl::StatusOr<Plan> PlanRange(const CallSpec& call) {
  const Attrs& attrs = call.attrs();
  const DType dtype = attrs.Type("dtype");
  if (!(kIntegers | kFloats).contains(dtype)) {
    return InvalidArgument("dtype must be %s, got %s", (kIntegers | kFloats).ToString(), dtype);
  }
  bool all_integers = true;
  for (const char* name : {"start", "stop", "step"}) {
    if (!std::isfinite(attrs.Float(name))) {
      return InvalidArgument("%s must be finite, got %g", name, attrs.Float(name));
    }
    all_integers = all_integers && attrs.Value(name).get_if<int64_t>() != nullptr;
  }
  if (attrs.Float("step") == 0) return InvalidArgument("step must not be 0");

  if (dtype == DType::kInt64 && all_integers) {
    const auto exact = [&](const char* name) { return *attrs.Value(name).get_if<int64_t>(); };
    return RangePlan(dtype, exact("start"), exact("stop"), exact("step"));
  }
  return RangePlan(dtype, attrs.Float("start"), attrs.Float("stop"), attrs.Float("step"));
}

absl::StatusOr<Plan> PlanLinSpace(const CallSpec& call) {
  const double start = call.attrs().Float("start");
  const double stop = call.attrs().Float("stop");
  const int64_t count = call.attrs().Int("num");
  const double step = count > 1 ? (stop - start) / static_cast<double>(count - 1) : 0;
  return Plan{.outputs = {{DType::kFloat32, {count}}},
              .cost = kCostPerTerm * static_cast<double>(count),
              .run = [=](RunContext& context) {
                RETURN_IF_ERROR(WriteTerms(context, start, step));
                const std::span<float> y = context.output().mutable_values<float>();
                y.back() = static_cast<float>(stop);
                y.front() = static_cast<float>(start);
                return absl::OkStatus();
              }};
}

}  // namespace

void AddRangeKernels(std::vector<Kernel>& kernels) {
  const Attr start = {"start", AttrType::kFloat, std::nullopt, "The first number."};
  kernels.push_back({
      .name = "Range",
      .doc = "The numbers start, start + step, ... that come before stop.",
      .attrs = {start,
                {"stop", AttrType::kFloat, std::nullopt, "Where the numbers end, exclusive."},
                {"step", AttrType::kFloat, 1, "A step of 1 counts down if stop is below start."},
                {"dtype", AttrType::kDType, "float32", "An integer or floating-point type."}},
      .example = "start=0 stop=10 step=3 dtype=int32",
      .plan = PlanRange,
  });
  kernels.push_back({
      .name = "LinSpace",
      .doc = "Evenly spaced float32 numbers from start to stop.",
      .attrs = {start,
                {"stop", AttrType::kFloat, std::nullopt, "The last number, if num is above 1."},
                {"num", AttrType::kInt, std::nullopt, "How many numbers.", 1}},
      .example = "start=0 stop=1 num=5",
      .plan = PlanLinSpace,
  });
}

}  // namespace tensord::layout
