// Broadcasting an input gives what expanding it beforehand would.

#include <random>
#include <string>
#include <vector>

#include "tests/kernels/elementwise/elementwise_testing.h"

namespace tensord::testing {
namespace {

struct Signature {
  std::string_view kernel;
  std::vector<std::pair<std::string, DType>> inputs;
};

// Between them, these have elements of every size, with and without conversions.
const std::vector<Signature>& Signatures() {
  using enum DType;
  static const auto* const signatures = new std::vector<Signature>{
      {"Sub", {{"a", kFloat32}, {"b", kFloat32}}},
      {"Less", {{"a", kInt8}, {"b", kFloat64}}},
      {"Multiply", {{"a", kFloat16}, {"b", kFloat16}}},
      {"Select", {{"condition", kBool}, {"t", kInt32}, {"e", kInt64}}},
      {"Select", {{"condition", kBool}, {"t", kString}, {"e", kString}}},
      {"Greater", {{"a", kString}, {"b", kString}}},
  };
  return *signatures;
}

void ExpectSameAsExpanded(const Signature& signature, const std::vector<Shape>& shapes) {
  NamedTensors inputs;
  Shape result;
  std::string description(signature.kernel);
  for (const auto& [name, dtype] : signature.inputs) {
    const TensorSpec spec = {dtype, shapes[inputs.size() % shapes.size()]};
    inputs.emplace_back(name, RandomTensor(spec, inputs.size(), -100, 100));
    result = ValueOf(Broadcast(result, spec.shape));
    description += " " + spec.ToString();
  }
  NamedTensors expanded = inputs;
  for (auto& [name, tensor] : expanded) tensor = BroadcastNaively(tensor, result);
  EXPECT_TRUE(TensorsMatch(Elementwise().Call(signature.kernel, "", inputs),
                           Elementwise().Call(signature.kernel, "", expanded, 1)))
      << description;
}

TEST(BroadcastTest, CommonPatterns) {
  const struct {
    std::string_view name;
    std::vector<Shape> shapes;
  } cases[] = {
      {"scalar first", {{}, {70'001}}},
      {"scalar second", {{70'001}, {1, 1}}},
      {"last axis of 3", {{150, 150, 3}, {3}}},
      {"column against a last axis of 3", {{150, 150, 3}, {150, 150, 1}}},
      {"column against a last axis of 2", {{9001, 1}, {2}}},
      {"row just short of a block of its own", {{70, 511}, {511}}},
      {"long row", {{9, 5003}, {5003}}},
      {"column of long rows", {{9, 1}, {9, 5003}}},
      {"outer product", {{300, 1}, {1, 301}}},
      {"middle axis", {{900, 7, 3}, {900, 1, 3}}},
      {"channels first", {{3, 5, 40, 41}, {5, 1, 1}}},
      {"rows of two lengths", {{4, 3, 600}, {4, 1, 1}, {600}}},
      {"rank 8, alternating", {{3, 1, 4, 1, 3, 1, 5, 1}, {1, 2, 1, 3, 1, 4, 1, 2}}},
      {"empty", {{0, 3}, {3}}},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    for (const Signature& signature : Signatures()) ExpectSameAsExpanded(signature, c.shapes);
  }
}

TEST(BroadcastTest, RandomShapes) {
  constexpr int64_t kSizes[] = {1, 2, 2, 3, 3, 4, 5, 7, 16, 17, 64, 100, 513, 1024, 4099};
  for (int seed = 0; seed < 600; ++seed) {
    std::mt19937 random(seed);
    Dims dims;
    for (int attempts = static_cast<int>(random() % 9); attempts > 0; --attempts) {
      dims.push_back(kSizes[random() % std::size(kSizes)]);
      if (Shape(dims).num_elements() > 40'000) dims.pop_back();
    }
    std::vector<Shape> shapes;
    for (int input = 0; input < 3; ++input) {
      Dims own(dims.begin() + (random() % 3 == 0 ? random() % (dims.size() + 1) : 0), dims.end());
      for (int64_t& size : own) size = random() % 3 == 0 ? 1 : size;
      shapes.emplace_back(own);
    }
    ExpectSameAsExpanded(Signatures()[seed % Signatures().size()], shapes);
  }
}

TEST(AddNTest, AddsInOrderAcrossWorkers) {
  NamedTensors terms;
  Tensor sum;
  for (int i = 0; i < 5; ++i) {
    const Tensor term = RandomTensor({DType::kFloat32, {300'007}}, i);
    terms.emplace_back(std::to_string(i), term);
    sum = i == 0 ? term : Elementwise().Call("Add", "", {{"a", sum}, {"b", term}});
  }
  EXPECT_TRUE(TensorsMatch(Elementwise().Call("AddN", "", terms), sum));
}

TEST(CancellationTest, StopsAmongSlowElements) {
  Elementwise().ExpectStopsWhenCancelled("Mod", "a=float64[4000,1]:1e308 b=float64[4000]:3e-308");
}

TEST(CancellationTest, StopsAmongLongStrings) {
  const std::string text(4 << 20, 'a');
  const std::vector<StringElement> strings = {text};
  const Tensor one = ValueOf(Tensor::Copy<StringElement>({}, strings));
  Tensor many = ValueOf(Tensor::Allocate({DType::kString, {100'000}}));
  for (StringElement& element : many.mutable_values<StringElement>()) element = text;
  Elementwise().ExpectStopsWhenCancelled("Less", "", {{"a", one}, {"b", many}});
}

}  // namespace
}  // namespace tensord::testing
