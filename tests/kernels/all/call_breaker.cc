#include "tests/kernels/all/call_breaker.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <string>
#include <utility>

#include "kernels/core/convert.h"
#include "tests/support/tensor_testing.h"

namespace tensord::testing {
namespace {

constexpr int64_t kMax = std::numeric_limits<int64_t>::max();
constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr int64_t kMaxElementsMade = 1 << 16;

constexpr auto kSmallIntegers = std::to_array<int64_t>({-3, -2, -1, 0, 1, 1, 2, 2, 3, 4, 5, 8});
constexpr auto kLargeIntegers =
    std::to_array<int64_t>({17, 255, 1000, 65537, 1 << 24, (1LL << 31) - 1, 1LL << 31, 1LL << 32,
                            1LL << 40, 1LL << 57, 1LL << 62, kMax - 1, kMax});
constexpr auto kSizes = std::to_array<int64_t>({0, 0, 1, 1, 2, 3, 4, 5, 17, 67});
constexpr auto kOddNumbers =
    std::to_array<double>({0.5, -0.0, 1e-40, -1e30, 3e38, 1e300, kInfinity, -kInfinity,
                           std::numeric_limits<double>::quiet_NaN()});
constexpr auto kTexts = std::to_array<const char*>(
    {"", " ", "\xff", "\\1", "(a*)*", "ii->i", "i,i", "...,a->", "ab,bc,cd->ad", "->", "same"});

// The old elements, repeated or cut. The tensor stays as it is if `spec` is too large to make.
Tensor Refit(const Tensor& tensor, const TensorSpec& spec) {
  if (!CheckShape(spec.shape).ok() || spec.num_elements() > kMaxElementsMade) return tensor;
  const bool numbers = tensor.dtype() != DType::kString && spec.dtype != DType::kString;
  Tensor made = RandomTensor(spec, 1, 0, 3);
  for (int64_t i = 0; numbers && tensor.num_elements() > 0 && i < spec.num_elements(); ++i) {
    const int64_t source = i % tensor.num_elements() * ElementBytes(tensor.dtype());
    ConvertElements(tensor.dtype(), tensor.data() + source, spec.dtype,
                    made.mutable_data() + i * ElementBytes(spec.dtype), 1);
  }
  return made;
}

}  // namespace

int64_t CallBreaker::Integer() {
  if (Below(2) == 0) return Pick(kSmallIntegers);
  return Below(4) == 0 ? -Pick(kLargeIntegers) - 1 : Pick(kLargeIntegers);
}

double CallBreaker::Number() {
  return Below(2) == 0 ? Pick(kOddNumbers) : static_cast<double>(Integer());
}

Tensor CallBreaker::BreakValues(const Tensor& tensor) {
  if (tensor.num_elements() == 0) return tensor;
  if (tensor.dtype() == DType::kString) return RandomTensor(tensor.spec(), random_());
  Tensor broken = ValueOf(
      Tensor::CopyBytes(tensor.spec(), {tensor.data(), static_cast<size_t>(tensor.bytes())}));
  std::byte* const element =
      broken.mutable_data() + Below(tensor.num_elements()) * ElementBytes(tensor.dtype());
  if (kIntegers.contains(tensor.dtype())) {
    const int64_t value = Integer();
    ConvertElements(DType::kInt64, &value, tensor.dtype(), element, 1);
  } else {
    const double value = Number();
    ConvertElements(DType::kFloat64, &value, tensor.dtype(), element, 1);
  }
  return broken;
}

Dims CallBreaker::BreakDims(Dims dims) {
  const int how = dims.empty() ? 0 : Below(5);
  if (how == 0) {
    dims.insert(dims.begin() + Below(dims.size() + 1), Pick(kSizes));
  } else if (how == 1) {
    dims.erase(dims.begin() + Below(dims.size()));
  } else if (how == 2) {
    dims[Below(dims.size())] = Pick(kSizes);
  } else if (how == 3) {
    dims[Below(dims.size())] = Pick(kLargeIntegers);  // A huge size is free beside a zero.
    dims[Below(dims.size())] = 0;
  } else {
    dims.resize(Below(kMaxRank + 1), 1);
  }
  return dims;
}

// Sizes that had to agree still do, so the call gets past its first checks.
void CallBreaker::ResizeEverywhere(NamedArguments& arguments) {
  const Dims some = Pick(arguments.inputs).second.shape().dims();
  if (some.empty()) return;
  const int64_t from = Pick(some);
  const int64_t to = Below(4) == 0 ? Pick(kLargeIntegers) : Pick(kSizes);
  for (auto& [name, tensor] : arguments.inputs) {
    Dims dims = tensor.shape().dims();
    std::replace(dims.begin(), dims.end(), from, to);
    tensor = Refit(tensor, {tensor.dtype(), dims});
  }
}

AttrValue CallBreaker::NewValue(const Attr& attr, AttrType type) {
  const auto list_of = [&](AttrType item, int count) {
    AttrValue::List list(count);
    for (AttrValue& value : list) value = NewValue(attr, item);
    return list;
  };
  switch (type) {
    case AttrType::kBool:
      return Below(2) == 0;
    case AttrType::kInt:
      return Integer();
    case AttrType::kFloat:
    case AttrType::kScalar:
      return Number();
    case AttrType::kString:
      return attr.choices.empty() ? Pick(kTexts) : std::string(Pick(attr.choices));
    case AttrType::kDType:
      return std::string(DTypeName(Pick(kAllDTypes)));
    case AttrType::kInts:
      return Below(3) == 0 ? AttrValue(Integer()) : list_of(AttrType::kInt, Below(6));
    case AttrType::kFloats:
      return list_of(AttrType::kFloat, Below(5));
    case AttrType::kStrings:
      return list_of(AttrType::kString, Below(4));
    case AttrType::kIntPairs: {
      AttrValue::List pairs(Below(6));
      for (AttrValue& pair : pairs) pair = list_of(AttrType::kInt, 2);
      return pairs;
    }
    case AttrType::kPadding:
      break;
  }
  return NewValue(attr, Pick(std::array{AttrType::kString, AttrType::kInt, AttrType::kIntPairs}));
}

void CallBreaker::BreakPart(AttrValue& value) {
  auto* const list = std::get_if<AttrValue::List>(&value.value);
  if (list != nullptr && !list->empty()) {
    BreakPart((*list)[Below(list->size())]);
  } else {
    value = Integer();
  }
}

void CallBreaker::BreakAttr(AttrMap& attrs) {
  if (!attrs.empty() && Below(2) == 0) {
    BreakPart(attrs[Below(attrs.size())].second);
    return;
  }
  const Attr attr = Pick(kernel_.attrs);
  std::erase_if(attrs, [&](const auto& given) { return given.first == attr.name; });
  if (Below(12) != 0) attrs.emplace_back(attr.name, NewValue(attr, attr.type));
}

void CallBreaker::BreakAnything(NamedArguments& arguments) {
  if (!kernel_.attrs.empty() && (arguments.inputs.empty() || Below(5) < 2)) {
    BreakAttr(arguments.attrs);
    return;
  }
  if (arguments.inputs.empty()) return;
  const auto input = arguments.inputs.begin() + Below(arguments.inputs.size());
  Tensor& tensor = input->second;
  const int how = Below(20);
  if (how < 5) {
    tensor = BreakValues(tensor);
  } else if (how < 10) {
    tensor = Refit(tensor, {tensor.dtype(), BreakDims(tensor.shape().dims())});
  } else if (how < 15) {
    ResizeEverywhere(arguments);
  } else if (how < 18) {
    tensor = Refit(tensor, {Pick(kAllDTypes), tensor.shape()});
  } else if (how < 19) {
    arguments.inputs.erase(input);
  } else {
    const Tensor copy = tensor;
    arguments.inputs.emplace_back(Pick(kernel_.inputs).name, copy);
  }
}

}  // namespace tensord::testing
