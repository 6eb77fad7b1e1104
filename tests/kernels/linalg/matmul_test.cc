#include <algorithm>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "absl/strings/str_format.h"
#include "gtest/gtest.h"
#include "kernels/families.h"
#include "tests/support/kernel_testing.h"

namespace tensord {
namespace {

using testing::RandomTensor;
using testing::TensorsMatch;

const testing::KernelTester& Tester() {
  static const testing::KernelTester tester(LinalgKernels());
  return tester;
}

TEST(MatMulTest, Multiplies) {
  constexpr std::string_view k = "BatchMatMul";
  Tester().ExpectResults({
      {"plain", k, "a=[[1,2],[3,4]] b=[[5,6],[7,8]]", {"[[19,22],[43,50]]"}},
      {"both transposed", k, "a=[[1],[2]] b=[[3,4]] transposeA=true transposeB=true", {"[[11]]"}},
      {"batch axes broadcast both ways",
       k,
       "a=float32[2,1,1,1]:[1,2] b=float32[1,3,1,1]:[10,20,30]",
       {"float32[2,3,1,1]:[10,20,30,20,40,60]"}},
      {"ranks differ", k, "a=[[1,2]] b=[[[1],[1]],[[2],[3]]]", {"[[[3]],[[8]]]"}},
      {"no depth", k, "a=float32[2,0]:[] b=float32[0,1]:[]", {"[[0],[0]]"}},
      {"no rows", k, "a=float32[0,2]:[] b=float32[2,3]:1", {"float32[0,3]:[]"}},
      {"int32 wraps", k, "a=int32:[[2147483647]] b=int32:[[2147483647]]", {"int32:[[1]]"}},
      {"int32 wraps in vectors",
       k,
       "a=int32[8,8]:2147483647 b=int32[8,8]:2147483647",
       {"int32[8,8]:8"}},
      {"int64 is exact",
       k,
       "a=int64:[[9007199254740993]] b=int64:[[1]]",
       {"int64:[[9007199254740993]]"}},
      {"float64 is exact",
       k,
       "a=float64:[[1,1e-12]] b=float64:[[1],[1]]",
       {"float64:[[1.000000000001]]"}},
      {"narrow integers give int32", k, "a=int8:[[100]] b=int8:[[100]]", {"int32:[[10000]]"}},
      {"mixed types", k, "a=int32:[[3]] b=[[0.5]]", {"[[1.5]]"}},
      {"zero times infinity", k, "a=float32[20,20]:0 b=float32[20,20]:inf", {"float32[20,20]:NaN"}},
      {"zero vector times NaN", k, "a=float32[1,40]:0 b=float32[40,40]:NaN", {"float32[1,40]:NaN"}},
      {"subnormals", k, "a=float32[16,16]:1e-45 b=float32[16,16]:1", {"float32[16,16]:2.2e-44"}},
  });
}

TEST(MatMulTest, AddsBiasesThatBroadcast) {
  constexpr std::string_view k = "_FusedMatMul";
  Tester().ExpectResults({
      {"columns", k, "a=[[1],[2]] b=[[1,2]] bias=[10,20]", {"[[11,22],[12,24]]"}},
      {"rows", k, "a=[[1],[2]] b=[[1,2]] bias=[[10],[20]]", {"[[11,12],[22,24]]"}},
      {"scalar", k, "a=[[1],[2]] b=[[1,2]] bias=10", {"[[11,12],[12,14]]"}},
      {"each element",
       k,
       "a=[[[1]],[[2]]] b=[[[1]],[[2]]] bias=[[[10]],[[20]]]",
       {"[[[11]],[[24]]]"}},
      {"no depth",
       k,
       "a=float32[1,0]:[] b=float32[0,2]:[] bias=[1,-1] activation=relu",
       {"[[1,0]]"}},
  });
}

TEST(MatMulTest, ActivationsKeepNaNAtEveryVectorWidth) {
  const Tensor x = testing::Literal("[[NaN],[-inf],[-200],[-1],[-1e-10],[0],[2],[7],[inf]]");
  const struct {
    std::string_view arguments;
    std::string_view expected;
  } cases[] = {
      {"activation=linear", "[NaN,-inf,-200,-1,-1e-10,0,2,7,inf]"},
      {"activation=relu", "[NaN,0,0,0,0,0,2,7,inf]"},
      {"activation=relu6", "[NaN,0,0,0,0,0,2,6,6]"},
      {"activation=elu", "[NaN,-1,-1,-0.63212056,-1e-10,0,2,7,inf]"},
      {"activation=leakyrelu leakyreluAlpha=0.5", "[NaN,-inf,-100,-0.5,-5e-11,0,2,7,inf]"},
      {"activation=prelu preluActivationWeights=-2", "[NaN,inf,400,2,2e-10,0,2,7,inf]"},
      {"activation=sigmoid", "[NaN,0,0,0.26894142,0.5,0.5,0.88079708,0.99908895,1]"},
  };
  constexpr int kColumns = 31;
  for (const auto& c : cases) {
    SCOPED_TRACE(c.arguments);
    const Tensor y = Tester().Call("_FusedMatMul", c.arguments,
                                   {{"a", x}, {"b", testing::Literal("float32[1,31]:1")}});
    const Tensor column = testing::Literal(c.expected);
    Tensor expected = testing::ValueOf(Tensor::Allocate(y.spec()));
    for (int64_t i = 0; i < y.num_elements(); ++i) {
      expected.mutable_data<float>()[i] = column.data<float>()[i / kColumns];
    }
    EXPECT_TRUE(TensorsMatch(y, expected, 2e-7));
  }
}

TEST(MatMulTest, RejectsBadArguments) {
  Tester().ExpectErrors({
      {"vector", "BatchMatMul", "a=[[1,2]] b=[1,2]", "b must have rank"},
      {"inner sizes", "BatchMatMul", "a=float32[2,3]:0 b=float32[3,2]:0 transposeB=true",
       "a float32[2,3] has 3 columns, b float32[3,2] transposed has 2 rows"},
      {"batches", "BatchMatMul", "a=float32[4,1,1]:0 b=float32[5,1,1]:0", "batch axes"},
      {"result overflows", "BatchMatMul", "a=float32[4000000000,0]:[] b=float32[0,4000000000]:[]",
       "overflows"},
      {"bias", "_FusedMatMul", "a=[[1]] b=[[1,2]] bias=[1,2,3]", "bias must broadcast"},
      {"bias grows the result", "_FusedMatMul", "a=[[1]] b=[[1]] bias=[1,2]",
       "bias must broadcast"},
      {"no weights", "_FusedMatMul", "a=[[1]] b=[[1]] activation=prelu", "preluActivationWeights"},
      {"unknown activation", "_FusedMatMul", "a=[[1]] b=[[1]] activation=relun", "activation"},
  });
}

struct Sizes {
  std::string_view name;
  int64_t a_batch, b_batch, rows, depth, columns;
};

template <class T>
Tensor NaiveProduct(const Sizes& s, const Tensor& a, bool transpose_a, const Tensor& b,
                    bool transpose_b) {
  const int64_t batch = std::max(s.a_batch, s.b_batch);
  Tensor y = testing::ValueOf(Tensor::Allocate({a.dtype(), {batch, s.rows, s.columns}}));
  T* next = y.mutable_data<T>();
  for (int64_t n = 0; n < batch; ++n) {
    const T* left = a.data<T>() + n % s.a_batch * s.rows * s.depth;
    const T* right = b.data<T>() + n % s.b_batch * s.depth * s.columns;
    for (int64_t i = 0; i < s.rows; ++i) {
      for (int64_t j = 0; j < s.columns; ++j) {
        std::conditional_t<std::is_integral_v<T>, int64_t, double> sum = 0;
        for (int64_t k = 0; k < s.depth; ++k) {
          sum += left[transpose_a ? k * s.rows + i : i * s.depth + k] *
                 right[transpose_b ? j * s.depth + k : k * s.columns + j];
        }
        *next++ = static_cast<T>(sum);
      }
    }
  }
  return y;
}

template <class T>
void ExpectMatchesNaive(const Sizes& s, bool transpose_a, bool transpose_b) {
  const std::string arguments =
      absl::StrFormat("transposeA=%s transposeB=%s", transpose_a ? "true" : "false",
                      transpose_b ? "true" : "false");
  SCOPED_TRACE(absl::StrFormat("%s %s", kDTypeOf<T>, arguments));
  const auto random = [](int64_t batch, int64_t rows, int64_t columns, bool transposed, int seed) {
    const double range = std::is_integral_v<T> ? 100 : 1;
    const Shape shape = transposed ? Shape{batch, columns, rows} : Shape{batch, rows, columns};
    return RandomTensor({kDTypeOf<T>, shape}, seed, -range, range);
  };
  const Tensor a = random(s.a_batch, s.rows, s.depth, transpose_a, 1);
  const Tensor b = random(s.b_batch, s.depth, s.columns, transpose_b, 2);
  const Tensor y = Tester().Call("BatchMatMul", arguments, {{"a", a}, {"b", b}});
  const double tolerance = std::is_same_v<T, float> ? 1e-4 : std::is_integral_v<T> ? 0 : 1e-12;
  EXPECT_TRUE(TensorsMatch(y, NaiveProduct<T>(s, a, transpose_a, b, transpose_b), tolerance));
  EXPECT_TRUE(TensorsMatch(y, Tester().Call("BatchMatMul", arguments, {{"a", a}, {"b", b}}, 1)));
}

TEST(MatMulTest, MatchesNaiveLoopsOnAnyNumberOfWorkers) {
  const Sizes cases[] = {
      {"tiles on both axes", 1, 1, 131, 150, 203},
      {"rows of b that collide in the cache", 1, 1, 97, 300, 512},
      {"tall", 1, 1, 9001, 5, 17},
      {"vector times matrix", 1, 1, 1, 700, 601},
      {"matrix times vector", 1, 1, 601, 700, 1},
      {"many tiny", 3000, 3000, 2, 3, 2},
      {"shared b", 7, 1, 19, 33, 21},
      {"shared a", 1, 5, 19, 133, 50},
  };
  for (const Sizes& sizes : cases) {
    SCOPED_TRACE(sizes.name);
    for (int flags = 0; flags < 4; ++flags) {
      ExpectMatchesNaive<float>(sizes, (flags & 1) != 0, (flags & 2) != 0);
    }
    ExpectMatchesNaive<double>(sizes, false, true);
    ExpectMatchesNaive<int32_t>(sizes, true, false);
    ExpectMatchesNaive<int64_t>(sizes, false, false);
  }
}

TEST(MatMulTest, AddsUpALongDepthInSteps) {
  Tester().ExpectResults({
      {"float32",
       "_FusedMatMul",
       "a=float32[8,2000000]:1 b=float32[2000000,8]:2 bias=1",
       {"float32[8,8]:4000001"}},
      {"int64", "BatchMatMul", "a=int64[2,2000000]:1 b=int64[2000000,2]:2", {"int64[2,2]:4000000"}},
  });
}

TEST(MatMulTest, StopsWhenCancelled) {
  Tester().ExpectStopsWhenCancelled("BatchMatMul", "a=float32[5000,5000]:1 b=float32[5000,5000]:1");
  Tester().ExpectStopsWhenCancelled("BatchMatMul", "a=int64[3000,3000]:1 b=int64[3000,3000]:1");
}

}  // namespace
}  // namespace tensord
