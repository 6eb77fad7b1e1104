#include "tests/support/tensor_testing.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <random>
#include <string>
#include <vector>

#include "kernels/core/convert.h"
#include "kernels/core/literal.h"

namespace tensord::testing {
namespace {

// A complex element counts as two numbers.
DType PartType(DType dtype) { return dtype == DType::kComplex64 ? DType::kFloat32 : dtype; }
int64_t PartsPerElement(DType dtype) { return dtype == DType::kComplex64 ? 2 : 1; }

double Part(const Tensor& tensor, int64_t index) {
  const DType dtype = PartType(tensor.dtype());
  double part = 0;
  ConvertElements(dtype, tensor.data() + index * ElementBytes(dtype), DType::kFloat64, &part, 1);
  return part;
}

bool NumbersMatch(double actual, double expected, double tolerance) {
  if (std::isnan(expected)) return std::isnan(actual);
  if (std::isinf(expected)) return actual == expected;
  return std::abs(actual - expected) <= tolerance * std::max(1.0, std::abs(expected)) &&
         (tolerance > 0 || std::signbit(actual) == std::signbit(expected));
}

bool ElementsMatch(const Tensor& actual, const Tensor& expected, int64_t index, double tolerance) {
  const DType dtype = expected.dtype();
  if (dtype == DType::kString) {
    return actual.data<StringElement>()[index] == expected.data<StringElement>()[index];
  }
  const int64_t size = ElementBytes(dtype);
  if (std::memcmp(actual.data() + index * size, expected.data() + index * size, size) == 0) {
    return true;
  }
  if (dtype == DType::kBool || (kIntegers.contains(dtype) && tolerance == 0)) return false;
  const int64_t parts = PartsPerElement(dtype);
  for (int64_t part = index * parts; part < (index + 1) * parts; ++part) {
    if (!NumbersMatch(Part(actual, part), Part(expected, part), tolerance)) return false;
  }
  return true;
}

std::string Describe(const Tensor& tensor) {
  constexpr int64_t kMaxShown = 64;
  return tensor.num_elements() <= kMaxShown ? FormatTensor(tensor) : tensor.spec().ToString();
}

Tensor RandomStrings(const Shape& shape, std::mt19937_64& random) {
  std::vector<std::string> strings(shape.num_elements());
  for (std::string& text : strings) {
    text.resize(random() % 6);
    for (char& letter : text) letter = static_cast<char>('a' + random() % 26);
  }
  const std::vector<StringElement> elements(strings.begin(), strings.end());
  return ValueOf(Tensor::Copy<StringElement>(shape, elements));
}

}  // namespace

void AbortWith(const absl::Status& status) {
  std::cerr << "unexpected error: " << status << '\n';
  std::abort();
}

::testing::AssertionResult IsOk(const absl::Status& status) {
  if (status.ok()) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << status;
}

::testing::AssertionResult IsError(const absl::Status& status, absl::StatusCode code,
                                   std::string_view text) {
  if (status.code() == code && ToStd(status.message()).find(text) != std::string_view::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure()
         << "expected " << code << " with \"" << text << "\", but got " << status;
}

Tensor Literal(std::string_view text) { return ValueOf(ParseTensor(text)); }

Tensor RandomTensor(const TensorSpec& spec, uint64_t seed, double low, double high) {
  std::mt19937_64 random(seed);
  if (spec.dtype == DType::kString) return RandomStrings(spec.shape, random);
  std::vector<double> parts(spec.num_elements() * PartsPerElement(spec.dtype));
  for (double& part : parts) {
    const double fraction = static_cast<double>(random() >> 11) * 0x1p-53;
    part = spec.dtype == DType::kBool ? std::round(fraction) : low + (high - low) * fraction;
  }
  Tensor tensor = ValueOf(Tensor::Allocate(spec));
  ConvertElements(DType::kFloat64, parts.data(), PartType(spec.dtype), tensor.mutable_data(),
                  std::ssize(parts));
  return tensor;
}

::testing::AssertionResult TensorsMatch(const Tensor& actual, const Tensor& expected,
                                        double tolerance) {
  if (actual.spec() != expected.spec()) {
    return ::testing::AssertionFailure()
           << "got " << Describe(actual) << ", but expected " << Describe(expected);
  }
  for (int64_t index = 0; index < expected.num_elements(); ++index) {
    if (ElementsMatch(actual, expected, index, tolerance)) continue;
    return ::testing::AssertionFailure()
           << "element " << index << " is " << FormatElement(actual, index) << ", not "
           << FormatElement(expected, index) << ": got " << Describe(actual) << ", but expected "
           << Describe(expected);
  }
  return ::testing::AssertionSuccess();
}

}  // namespace tensord::testing
