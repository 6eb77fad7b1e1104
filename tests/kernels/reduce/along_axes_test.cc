// Reductions and scans.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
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

TEST(ReductionTest, GivesKnownResults) {
  Tester().ExpectResults({
      {"all axes by default", "Sum", "x=[[1,2],[3,4]]", {"10"}},
      {"no axes", "Sum", "x=[[1,2],[3,4]] axis=[]", {"[[1,2],[3,4]]"}},
      {"negative axis, kept", "Sum", "x=[[1,2],[3,4]] axis=-1 keepDims=true", {"[[3],[7]]"}},
      {"scalar", "Prod", "x=3", {"3"}},
      {"sum of nothing", "Sum", "x=float32[2,0]:[] axis=1", {"[0,0]"}},
      {"product of nothing", "Prod", "x=int32[0]:[]", {"int32:1"}},
      {"mean of nothing", "Mean", "x=float32[0]:[]", {"NaN"}},
      {"max of nothing", "Max", "x=float32[0]:[]", {"-inf"}},
      {"min of nothing", "Min", "x=float64[0]:[]", {"float64:inf"}},
      {"all of nothing", "All", "x=bool[0]:[]", {"true"}},
      {"any of nothing", "Any", "x=bool[0]:[]", {"false"}},
      {"huge axis of nothing", "Sum", "x=float32[0,1000000000000]:[] axis=1", {"float32[0]:[]"}},
      {"bools add as int32", "Sum", "x=[true,true,false]", {"int32:2"}},
      {"narrow integers add as int32", "Sum", "x=uint8:[200,200]", {"int32:400"}},
      {"max keeps a narrow type", "Max", "x=uint8:[7,200]", {"uint8:200"}},
      {"integers wrap", "Sum", "x=int32:[2147483647,1]", {"int32:-2147483648"}},
      {"products wrap", "Prod", "x=int32:[2147483647,2147483647]", {"int32:1"}},
      {"int64 is exact", "Sum", "x=int64:[9007199254740992,1]", {"int64:9007199254740993"}},
      {"mean of int32", "Mean", "x=int32:[1,2]", {"1.5"}},
      {"mean of int64", "Mean", "x=int64:[1,2]", {"float64:1.5"}},
      {"float16 adds wider", "Sum", "x=float16[4096]:1", {"float16:4096"}},
      {"mean near the largest float", "Mean", "x=[3e38,3e38]", {"3e38"}},
      {"subnormals count", "Sum", "x=[1e-45,1e-45]", {"3e-45"}},
      {"+0 is above -0", "Max", "x=[[0,-0.0],[-0.0,0]] reductionIndices=1", {"[0,0]"}},
      {"-0 is below +0", "Min", "x=[[0,-0.0],[-0.0,0]] axis=1", {"[-0.0,-0.0]"}},
      {"infinities", "Max", "x=[[-inf,-inf],[1,inf]] reductionIndices=1", {"[-inf,inf]"}},
      {"cumsum on axis -1", "Cumsum", "x=[[1,2],[3,4]] axis=-1", {"[[1,3],[3,7]]"}},
      {"cumsum of bools", "Cumsum", "x=[true,false,true]", {"int32:[1,1,2]"}},
      {"exclusive cumsum skips inf", "Cumsum", "x=[1,inf] exclusive=true", {"[0,1]"}},
      {"cumprod backwards", "Cumprod", "x=[2,3,4] exclusive=true reverse=true", {"[12,4,1]"}},
      {"cumprod wraps", "Cumprod", "x=int32:[65536,65536]", {"int32:[65536,0]"}},
      {"empty scan", "Cumsum", "x=float32[2,0]:[] axis=1 exclusive=true", {"float32[2,0]:[]"}},
  });
}

TEST(ReductionTest, RejectsBadArguments) {
  Tester().ExpectErrors({
      {"axis out of range", "Sum", "x=[1,2] axis=1", "axis"},
      {"axis twice", "Max", "x=[[1]] reductionIndices=[1,-1]", "names axis 1 twice"},
      {"numbers for All", "All", "x=[1,2]", "bool"},
      {"complex", "Sum", "x=complex64:[1]", "float32"},
      {"scan of a scalar", "Cumsum", "x=1", "axis"},
  });
}

template <class T, class Combine>
Tensor NaiveReduce(const Tensor& x, const Dims& axes, double start, const Combine& combine) {
  Dims dims = x.shape().dims();
  for (const int64_t axis : axes) dims[axis] = 1;
  const Shape shape = dims;
  const std::vector<int64_t> sizes(x.shape().dims().begin(), x.shape().dims().end());
  const Dims strides = shape.Strides();
  std::vector<int64_t> steps;
  for (int axis = 0; axis < x.rank(); ++axis) steps.push_back(dims[axis] == 1 ? 0 : strides[axis]);
  std::vector<double> results(shape.num_elements(), start);
  for (int64_t i = 0; const T value : x.values<T>()) {
    int64_t target = 0;
    for (int64_t axis = std::ssize(sizes) - 1, rest = i++; axis >= 0; rest /= sizes[axis--]) {
      target += rest % sizes[axis] * steps[axis];
    }
    results[target] = combine(results[target], static_cast<double>(value));
  }
  Tensor y = ValueOf(Tensor::Allocate({x.dtype(), shape}));
  std::copy(results.begin(), results.end(), y.mutable_data<T>());
  return y;
}

struct Layout {
  std::string_view name;
  Shape shape;
  Dims axes;
};

const std::vector<Layout>& Layouts() {
  static const std::vector<Layout> layouts = {
      {"one long line", {200003}, {0}},
      {"lines with a tail", {37, 157}, {1}},
      {"lines of 2", {301, 2}, {1}},
      {"lines of 3", {2501, 3}, {1}},
      {"lines of 4", {301, 4}, {1}},
      {"lines of 7", {301, 7}, {1}},
      {"three long columns", {30011, 3}, {0}},
      {"small matrices", {301, 5, 3}, {1}},
      {"columns with a tail", {3, 41, 77}, {1}},
      {"a strip of one column", {131, 2049}, {0}},
      {"outer and inner axes", {7, 33, 9}, {0, 2}},
      {"every other axis", {3, 4, 5, 1, 6, 7}, {0, 2, 3, 5}},
  };
  return layouts;
}

template <class T, class Combine>
void ExpectReduces(const std::string& kernel, double start, double low, double high,
                   const Combine& combine) {
  for (const Layout& layout : Layouts()) {
    SCOPED_TRACE(kernel + " " + std::string(layout.name));
    const Tensor x = RandomTensor({kDTypeOf<T>, layout.shape}, 1, low, high);
    const Tensor expected = NaiveReduce<T>(x, layout.axes, start, combine);
    const std::string arguments = (kernel == "Max" ? "reductionIndices=" : "axis=") +
                                  FormatInts(layout.axes) + " keepDims=true";
    ForEachSimdTarget([&] {
      const Tensor y = Tester().Call(kernel, arguments, {{"x", x}});
      EXPECT_TRUE(TensorsMatch(y, expected, std::is_floating_point_v<T> ? 2e-7 : 0));
      EXPECT_TRUE(TensorsMatch(y, Tester().Call(kernel, arguments, {{"x", x}}, 1)));
    });
  }
}

TEST(ReductionTest, MatchesANaiveLoopWithTheSameBitsForAnyWorkers) {
  const auto plus = [](double a, double b) { return a + b; };
  const auto larger = [](double a, double b) { return std::max(a, b); };
  const auto smaller = [](double a, double b) { return std::min(a, b); };
  ExpectReduces<float>("Sum", 0, -1, 1, plus);
  ExpectReduces<double>("Sum", 0, -1, 1, plus);
  ExpectReduces<int32_t>("Sum", 0, -100, 100, plus);
  ExpectReduces<float>("Prod", 1, 0.999, 1.001, [](double a, double b) { return a * b; });
  ExpectReduces<float>("Max", -1e9, -9, 1, larger);
  ExpectReduces<double>("Min", 1e9, -1, 9, smaller);
  ExpectReduces<int64_t>("Max", -1e15, -1e12, 1e12, larger);
  ExpectReduces<bool>("All", 1, 0, 1, smaller);
}

TEST(ReductionTest, OneElementAnywhereDecides) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  constexpr int64_t kSize = 150;
  Tensor floats = RandomTensor({DType::kFloat32, {kSize, kSize}}, 2);
  Tensor bools = Literal("bool[150,150]:false");
  for (int64_t i = 0; i < kSize; ++i) {
    floats.mutable_data<float>()[i * kSize + i] = i % 2 == 0 ? kNan : -kNan;
    bools.mutable_data<bool>()[i * kSize + i] = true;
  }
  const Tensor nans = Literal("float32[150]:NaN");
  ForEachSimdTarget([&] {
    for (const std::string axis : {"0", "1"}) {
      EXPECT_TRUE(
          TensorsMatch(Tester().Call("Max", "reductionIndices=" + axis, {{"x", floats}}), nans));
      EXPECT_TRUE(TensorsMatch(Tester().Call("Min", "axis=" + axis, {{"x", floats}}), nans));
      EXPECT_TRUE(TensorsMatch(Tester().Call("Any", "axis=" + axis, {{"x", bools}}),
                               Literal("bool[150]:true")));
    }
  });
}

TEST(ReductionTest, LongSumsDoNotDrift) {
  Tester().ExpectResults({
      {"along a line", "Mean", "x=float32[5000000]:0.1", {"0.1"}},
      {"down columns", "Mean", "x=float32[2000000,2]:0.1 axis=0", {"[0.1,0.1]"}},
  });
}

// The sums are of integers, and so exact.
Tensor NaiveCumsum(const Tensor& x, int axis, bool exclusive, bool reverse) {
  const int64_t length = x.dim(axis);
  const int64_t inner = x.shape().Product(axis + 1, x.rank());
  Tensor y = ValueOf(Tensor::Allocate(x.spec()));
  for (int64_t line = 0; line < x.num_elements() / length; ++line) {
    int32_t sum = 0;
    for (int64_t i = 0; i < length; ++i) {
      const int64_t at =
          (line / inner * length + (reverse ? length - 1 - i : i)) * inner + line % inner;
      const int32_t before = sum;
      sum += x.data<int32_t>()[at];
      y.mutable_data<int32_t>()[at] = exclusive ? before : sum;
    }
  }
  return y;
}

TEST(ScanTest, MatchesANaiveLoop) {
  for (const Layout& layout : Layouts()) {
    const Tensor x = RandomTensor({DType::kInt32, layout.shape}, 3, -9, 9);
    const auto axis = static_cast<int>(layout.axes[0]);
    for (const bool exclusive : {false, true}) {
      for (const bool reverse : {false, true}) {
        const std::string arguments =
            absl::StrFormat("axis=%d exclusive=%s reverse=%s", axis, exclusive ? "true" : "false",
                            reverse ? "true" : "false");
        EXPECT_TRUE(TensorsMatch(Tester().Call("Cumsum", arguments, {{"x", x}}),
                                 NaiveCumsum(x, axis, exclusive, reverse)))
            << layout.name << " " << arguments;
      }
    }
  }
}

}  // namespace
}  // namespace tensord::testing
