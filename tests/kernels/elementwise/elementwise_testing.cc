#include "tests/kernels/elementwise/elementwise_testing.h"

#include <hwy/targets.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <numbers>
#include <random>
#include <vector>

#include "kernels/core/convert.h"
#include "kernels/families.h"

namespace tensord::testing {
namespace {

void OnTarget(int64_t target, const std::function<void()>& body) {
  static int64_t current = 0;
  const auto choose = [](int64_t chosen) {
    current = chosen;
    hwy::SetSupportedTargetsForTest(chosen);
    hwy::GetChosenTarget().Update(hwy::SupportedTargets());
  };
  const int64_t previous = current;
  choose(target);
  body();
  choose(previous);
}

template <class T>
std::vector<T> SpecialValues() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values = {0,  1,   2,   3,   6,   7,       40,           88,
                           89, 104, 709, 710, 746, 1 << 24, Limits::max()};
  if constexpr (std::is_floating_point_v<T>) {
    values.insert(values.end(),
                  {Limits::infinity(), Limits::quiet_NaN(), Limits::denorm_min(), Limits::min(),
                   Limits::epsilon(), 1 - Limits::epsilon() / 2, 1 + Limits::epsilon(),
                   std::nextafter(T{0.5}, T{0}), std::log(Limits::max()), std::numbers::pi_v<T>,
                   std::numbers::pi_v<T> / 2, T(0.1), 0.5, 1.5, 2.5, 8388607.5, 0x1p31, 0x1p63});
  }
  for (T value : std::vector(values)) values.push_back(-value);
  values.push_back(Limits::lowest());
  return values;
}

template <class T>
T RandomValue(std::mt19937_64& random) {
  const uint64_t bits = random();
  const uint64_t choice = random();
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(bits) >> (choice % (8 * sizeof(T)));
  } else {
    const double unit = static_cast<double>(static_cast<int64_t>(bits)) * 0x1p-63;
    switch (choice % 8) {
      case 0:
      case 1:
        return std::bit_cast<T>(
            static_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>(bits));
      case 2:
        return static_cast<T>(std::round(unit * 40));
      case 3:
        return static_cast<T>(1 + std::ldexp(unit, -static_cast<int>(choice / 8 % 20)));
      case 4:  // Where reducing an angle cancels most.
        return static_cast<T>(std::round(unit * 30000) * std::numbers::pi / 2);
      default:
        return static_cast<T>(std::ldexp(unit, static_cast<int>(choice / 8 % 15) - 4));
    }
  }
}

template <class T>
Tensor HardValuesOf(int64_t count, int operand) {
  const std::vector<T> special = SpecialValues<T>();
  const int64_t size = std::ssize(special);
  std::mt19937_64 random(operand);
  Tensor tensor = ValueOf(Tensor::Allocate({kDTypeOf<T>, {count}}));
  for (int64_t i = 0; i < count; ++i) {
    tensor.mutable_data<T>()[i] =
        i < size * size ? special[(i + operand * (i / size)) % size] : RandomValue<T>(random);
  }
  return tensor;
}

template <class T>
double UlpDistance(T actual, double exact) {
  using Limits = std::numeric_limits<T>;
  constexpr double kWrong = std::numeric_limits<double>::infinity();
  if (std::isnan(actual) || std::isnan(exact)) {
    return std::isnan(actual) == std::isnan(exact) ? 0 : kWrong;
  }
  if (std::signbit(actual) != std::signbit(exact)) return kWrong;
  if (std::isinf(actual) || std::isinf(exact)) return actual == static_cast<T>(exact) ? 0 : kWrong;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent);
}

}  // namespace

const KernelTester& Elementwise() {
  static const auto* const tester = new KernelTester(ElementwiseKernels());
  return *tester;
}

void ForEachSimdTarget(const std::function<void()>& body) {
  for (int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    OnTarget(target, body);
  }
}

void OnBaseline(const std::function<void()>& body) { OnTarget(HWY_BASELINE_SCALAR, body); }

Tensor HardValues(DType dtype, int64_t count, int operand) {
  if (dtype == DType::kBool || dtype == DType::kString)
    return RandomTensor({dtype, {count}}, operand);
  if (dtype == DType::kComplex64)
    return HardValuesOf<float>(2 * count, operand).As({dtype, {count}});
  const Tensor wide = VisitOneOf<int32_t, int64_t, float, double>(
      Widen(dtype),
      [&]<class T>(std::type_identity<T>) { return HardValuesOf<T>(count, operand); });
  Tensor tensor = ValueOf(Tensor::Allocate({dtype, {count}}));
  ConvertElements(wide.dtype(), wide.data(), dtype, tensor.mutable_data(), count);
  return tensor;
}

Tensor Prefix(const Tensor& vector, int64_t count) {
  const TensorSpec spec = {vector.dtype(), {count}};
  return ValueOf(Tensor::CopyBytes(spec, {vector.data(), static_cast<size_t>(spec.bytes())}));
}

Tensor BroadcastNaively(const Tensor& tensor, const Shape& shape) {
  const TensorSpec spec = {tensor.dtype(), shape};
  const int64_t size = ElementBytes(spec.dtype);
  std::vector<std::byte> bytes(spec.bytes());
  for (int64_t i = 0; i < shape.num_elements(); ++i) {
    int64_t source = 0;
    int64_t stride = 1;
    int64_t rest = i;
    for (int axis = -1; axis >= -tensor.rank(); --axis) {
      if (tensor.dim(axis) != 1) source += rest % shape.dim(axis) * stride;
      stride *= tensor.dim(axis);
      rest /= shape.dim(axis);
    }
    std::memcpy(&bytes[i * size], tensor.data() + source * size, size);
  }
  return ValueOf(Tensor::CopyBytes(spec, bytes));
}

UlpError WorstError(const Tensor& actual, const Tensor& exact) {
  return VisitOneOf<float, double>(actual.dtype(), [&]<class T>(std::type_identity<T>) {
    UlpError worst;
    for (int64_t i = 0; i < actual.num_elements(); ++i) {
      const double ulp = UlpDistance(actual.data<T>()[i], exact.data<double>()[i]);
      if (ulp > worst.ulp) worst = {ulp, i};
    }
    return worst;
  });
}

}  // namespace tensord::testing
