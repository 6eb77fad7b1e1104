// ArgMax, ArgMin, TopK and Multinomial.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "kernels/families.h"
#include "tests/support/kernel_testing.h"
#include "tests/support/simd_targets.h"

namespace tensord::testing {
namespace {

const KernelTester& Tester() {
  static const KernelTester tester(ReduceKernels());
  return tester;
}

TEST(SelectionTest, GivesKnownResults) {
  Tester().ExpectResults({
      {"first of equals", "ArgMax", "x=[1,5,5]", {"int32:1"}},
      {"skips a leading NaN", "ArgMax", "x=[NaN,1,2]", {"int32:2"}},
      {"inf beats NaN", "ArgMin", "x=[NaN,inf]", {"int32:1"}},
      {"only NaN", "ArgMax", "x=float32[40]:NaN", {"int32:0"}},
      {"zeros are equal", "ArgMax", "x=[-0.0,0]", {"int32:0"}},
      {"bools", "ArgMin", "x=[true,false]", {"int32:1"}},
      {"narrow input, wide index", "ArgMax", "x=int8:[1,3]", {"int32:1"}},
      {"no lines", "ArgMax", "x=float32[0,0]:[]", {"int32[0]:[]"}},
      {"ties keep their order",
       "TopK",
       "x=[-inf,-inf,5,-inf,-inf] k=3",
       {"[5,-inf,-inf]", "int32:[2,0,1]"}},
      {"NaN is the largest", "TopK", "x=[1,NaN,inf] k=2", {"[NaN,inf]", "int32:[1,2]"}},
      {"unsorted", "TopK", "x=[4,1,5,6] k=3 sorted=false", {"[4,5,6]", "int32:[0,2,3]"}},
      {"zeros tie and keep their signs", "TopK", "x=[-0.0,0] k=2", {"[-0.0,0]", "int32:[0,1]"}},
      {"k is 1 by default", "TopK", "x=uint8:[3,200]", {"uint8:[200]", "int32:[1]"}},
      {"k of 0", "TopK", "x=[[1,2]] k=0", {"float32[1,0]:[]", "int32[1,0]:[]"}},
      {"int64 is exact",
       "TopK",
       "x=int64:[9007199254740992,9007199254740993]",
       {"int64:[9007199254740993]", "int32:[1]"}},
      {"a certain outcome",
       "Multinomial",
       "logits=[[-inf,0,-inf]] numSamples=50",
       {"int32[1,50]:1"}},
      {"probabilities",
       "Multinomial",
       "logits=[[0,0,1]] numSamples=9 normalized=true",
       {"int32[1,9]:2"}},
      {"no rows", "Multinomial", "logits=float32[0,2]:[] numSamples=9", {"int32[0,9]:[]"}},
  });
}

TEST(SelectionTest, RejectsBadArguments) {
  Tester().ExpectErrors({
      {"empty axis", "ArgMax", "x=float32[2,0]:[] axis=1", "is empty"},
      {"axis out of range", "ArgMin", "x=[1] axis=-2", "axis"},
      {"beyond int32", "ArgMax", "x=float32[0,3000000000]:[] axis=1", "too long"},
      {"k too large", "TopK", "x=[1,2] k=3",
       "k must be at most the last size of x float32[2], got 3"},
      {"k negative", "TopK", "x=[1,2] k=-1", "-1"},
      {"scalar", "TopK", "x=1", "rank"},
      {"no outcomes", "Multinomial", "logits=float32[1,0]:[] numSamples=1", "must have an outcome"},
      {"NaN logit", "Multinomial", "logits=[[0,0],[0,NaN]] numSamples=1", "row 1"},
      {"nothing possible", "Multinomial", "logits=[[-inf,-inf]] numSamples=1", "row 0"},
      {"negative probability", "Multinomial", "logits=[[2,-1]] numSamples=1 normalized=true",
       "got -1"},
      {"too many samples", "Multinomial", "logits=[[0,0]] numSamples=1000000000000", "",
       absl::StatusCode::kResourceExhausted},
  });
}

// Random numbers with many ties, and for floats some NaN.
template <class T>
Tensor TiedValues(const Shape& shape) {
  Tensor x = RandomTensor({kDTypeOf<T>, shape}, 4, -3000, 3000);
  for (T& value : x.mutable_values<T>()) {
    value = static_cast<T>(static_cast<int>(value));
    if (std::is_floating_point_v<T> && value == 7) value = std::numeric_limits<T>::quiet_NaN();
  }
  return x;
}

template <class T>
void ExpectFindsExtremes(const std::string& kernel, int sign) {
  for (const Shape& shape : std::vector<Shape>{{1, 131075, 1},
                                               {9, 4099, 1},
                                               {50, 21, 1},
                                               {300, 3, 1},
                                               {300, 7, 1},
                                               {2, 20011, 3},
                                               {2, 70, 1030}}) {
    SCOPED_TRACE(kernel + shape.ToString());
    const Tensor x = TiedValues<T>(shape);
    const int64_t length = shape.dim(1);
    const int64_t inner = shape.dim(2);
    Tensor expected = ValueOf(Tensor::Allocate({DType::kInt32, {shape.dim(0), inner}}));
    for (int64_t line = 0; int32_t& best : expected.mutable_values<int32_t>()) {
      const T* values = x.data<T>() + line / inner * length * inner + line % inner;
      best = 0;
      for (int32_t i = 0; i < length; ++i) {
        const T held = values[best * inner];
        if (std::isnan(values[i * inner])) continue;
        if (std::isnan(held) || sign * values[i * inner] > sign * held) best = i;
      }
      ++line;
    }
    ForEachSimdTarget(
        [&] { EXPECT_TRUE(TensorsMatch(Tester().Call(kernel, "axis=1", {{"x", x}}), expected)); });
  }
}

TEST(ArgExtremeTest, MatchesANaiveLoop) {
  ExpectFindsExtremes<float>("ArgMax", 1);
  ExpectFindsExtremes<double>("ArgMin", -1);
  ExpectFindsExtremes<int32_t>("ArgMin", -1);
  ExpectFindsExtremes<int64_t>("ArgMax", 1);
}

template <class T>
void ExpectTopK(const Tensor& x, int64_t k) {
  SCOPED_TRACE(absl::StrFormat("%s k=%d", x.spec(), k));
  std::vector<T> values;
  std::vector<int32_t> indices;
  for (int64_t row = 0; row < x.dim(0); ++row) {
    const T* line = x.data<T>() + row * x.dim(1);
    std::vector<int32_t> order(x.dim(1));
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int32_t a, int32_t b) {
      return line[a] > line[b] || (std::isnan(line[a]) && !std::isnan(line[b]));
    });
    for (int64_t i = 0; i < k; ++i) {
      indices.push_back(order[i]);
      values.push_back(line[order[i]]);
    }
  }
  ForEachSimdTarget([&] {
    const Tensors y = ValueOf(Tester().TryCall("TopK", absl::StrFormat("k=%d", k), {{"x", x}}));
    EXPECT_TRUE(TensorsMatch(y[0], ValueOf(Tensor::Copy<T>({x.dim(0), k}, values))));
    EXPECT_TRUE(TensorsMatch(y[1], ValueOf(Tensor::Copy<int32_t>({x.dim(0), k}, indices))));
  });
}

TEST(TopKTest, MatchesAStableSort) {
  ExpectTopK<float>(TiedValues<float>({500, 3}), 2);
  ExpectTopK<float>(TiedValues<float>({200, 70}), 1);
  ExpectTopK<float>(TiedValues<float>({60, 1001}), 10);
  ExpectTopK<float>(TiedValues<float>({60, 1001}), 8);
  ExpectTopK<float>(RandomTensor({DType::kFloat32, {60, 143}}, 1), 5);
  ExpectTopK<int64_t>(RandomTensor({DType::kInt64, {60, 4096}}, 1, -999, 999), 1);
  ExpectTopK<float>(TiedValues<float>({1, 40000}), 3);
  ExpectTopK<float>(TiedValues<float>({1, 150000}), 140000);
  ExpectTopK<float>(RandomTensor({DType::kFloat32, {2, 600000}}, 1), 400000);
  ExpectTopK<double>(TiedValues<double>({3, 9001}), 300);
  ExpectTopK<int32_t>(TiedValues<int32_t>({3, 9001}), 17);
  ExpectTopK<int64_t>(TiedValues<int64_t>({3, 500}), 500);
  Tensor rising = Literal("float32[1,30000]:0");
  std::iota(rising.mutable_data<float>(), rising.mutable_data<float>() + 30000, -9.0F);
  ExpectTopK<float>(rising, 5);
  ExpectTopK<float>(Literal("float32[2,3000]:1"), 5);
}

TEST(MultinomialTest, DrawsEachRowIndependentlyAndInProportion) {
  constexpr int kSamples = 100000;
  const std::string arguments = "logits=[[1000,1001,1002],[1000,1001,1002]] numSamples=100000";
  const Tensor y = Tester().Call("Multinomial", arguments + " seed=3.14");
  double shares[3][3] = {};
  for (int i = 0; i < kSamples; ++i) {
    shares[y.data<int32_t>()[i]][y.data<int32_t>()[kSamples + i]] += 1.0 / kSamples;
  }
  const double total = 1 + std::exp(1) + std::exp(2);
  for (int a = 0; a < 3; ++a) {
    for (int b = 0; b < 3; ++b) EXPECT_NEAR(shares[a][b], std::exp(a + b) / (total * total), 0.006);
  }
  EXPECT_TRUE(TensorsMatch(y, Tester().Call("Multinomial", arguments + " seed=3.14", {}, 1)));
  EXPECT_FALSE(TensorsMatch(y, Tester().Call("Multinomial", arguments + " seed=3.15")));
  EXPECT_FALSE(TensorsMatch(Tester().Call("Multinomial", arguments),
                            Tester().Call("Multinomial", arguments)));
}

TEST(SelectionTest, StopsWhenCancelled) {
  Tester().ExpectStopsWhenCancelled("Multinomial", "logits=float32[1,999]:0 numSamples=100000000");
  Tester().ExpectStopsWhenCancelled("TopK", "x=float32[20000000]:0 k=20000000");
}

}  // namespace
}  // namespace tensord::testing
