#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "tests/kernels/nn/reference.h"

namespace tensord::testing {
namespace {

struct SizeCase {
  std::string_view name;
  Geometry geometry;
  int64_t channels;
};

// Few distinct values, so that windows have ties.
Tensor RandomWithTies(const Shape& shape, uint64_t seed) {
  Tensor tensor = RandomTensor({DType::kFloat32, shape}, seed, -5, 5);
  for (float& value : tensor.mutable_values<float>()) value = std::floor(value);
  return tensor;
}

TEST(PoolTest, MatchesNaiveLoops) {
  const SizeCase cases[] = {
      {"overlapping", {2, {45, 43}, {3, 3}, {2, 2}, {1, 1}, {1, 1}}, 70},
      {"side by side", {32, {12, 12}, {2, 2}, {2, 2}, {0, 0}, {0, 0}}, 8},
      {"whole image", {2, {7, 7}, {7, 7}, {1, 1}, {0, 0}, {0, 0}}, 130},
      {"few channels", {1, {30, 31}, {2, 5}, {3, 1}, {1, 4}, {0, 2}}, 3},
      {"3D", {2, {7, 8, 9}, {3, 2, 4}, {2, 1, 3}, {1, 0, 2}, {1, 1, 0}}, 21},
      {"3D with five channels", {1, {5, 5, 9}, {2, 2, 2}, {1, 1, 1}, {0, 0, 0}, {0, 0, 0}}, 5},
  };
  for (const auto& [name, geometry, channels] : cases) {
    SCOPED_TRACE(name);
    const bool solid = geometry.input.size() == 3;
    const std::string pool = solid ? "Pool3D" : "Pool";
    const std::string arguments =
        geometry.Arguments() + " filterSize=" + Shape(geometry.window).ToString();
    const Tensor x = RandomWithTies(geometry.InputShape(channels), 1);
    const Tensor dy = RandomWithTies(geometry.OutputShape(channels), 2);

    const Passes average = NaiveAverage(geometry, x, dy);
    ExpectComputes("Avg" + pool, arguments, {{"x", x}}, average.y);
    ExpectComputes("Avg" + pool + "Grad", arguments, {{"dy", dy}, {"input", x}}, average.dx);

    const Passes max =
        NaiveLargest(geometry, x, Zeros(geometry.FilterShape({channels})), dy, solid);
    ExpectComputes("Max" + pool, arguments, {{"x", x}}, max.y);
    ExpectComputes("Max" + pool + "Grad", arguments, {{"dy", dy}, {"input", x}, {"output", max.y}},
                   max.dx);
  }
}

TEST(PoolTest, DilationMatchesNaiveLoops) {
  const SizeCase cases[] = {
      {"plain", {2, {41, 40}, {3, 3}, {1, 1}, {1, 1}, {1, 1}}, 19},
      {"dilated and strided", {3, {17, 18}, {2, 3}, {2, 3}, {5, 1}, {2, 2}, {3, 2}}, 2},
  };
  for (const auto& [name, geometry, channels] : cases) {
    SCOPED_TRACE(name);
    const Tensor x = RandomWithTies(geometry.InputShape(channels), 1);
    const Tensor filter = RandomWithTies(geometry.FilterShape({channels}), 2);
    const Tensor dy = RandomWithTies(geometry.OutputShape(channels), 3);
    const Passes expected = NaiveLargest(geometry, x, filter, dy, /*last_of_equals=*/false);
    const NamedTensors all = {{"x", x}, {"filter", filter}, {"dy", dy}};
    ExpectComputes("Dilation2D", geometry.Arguments(), {all[0], all[1]}, expected.y);
    ExpectComputes("Dilation2DBackpropInput", geometry.Arguments(), all, expected.dx);
    ExpectComputes("Dilation2DBackpropFilter", geometry.Arguments(), all, expected.dfilter);
  }
}

TEST(PoolTest, HandlesSpecialValuesAndTypes) {
  NnTester().ExpectResults({
      {"the maximum skips NaN",
       "MaxPool",
       "x=float32[1,1,4,1]:[NaN,1,NaN,NaN] filterSize=[1,2] strides=1 pad=valid",
       {"float32[1,1,3,1]:[1,1,-inf]"}},
      {"one tap that keeps the shape",
       "MaxPool",
       "x=float32[1,2,2,1]:[1,2,3,4] filterSize=1 strides=2 pad=1",
       {"float32[1,2,2,1]:[1,2,3,4]"}},
      {"the mean keeps NaN",
       "AvgPool",
       "x=float32[1,1,3,1]:[NaN,1,inf] filterSize=[1,2] strides=1 pad=valid",
       {"float32[1,1,2,1]:[NaN,inf]"}},
      {"2D mean of padding",
       "AvgPool",
       "x=float32[1,1,1,1]:2 filterSize=1 strides=2 pad=1",
       {"float32[1,2,2,1]:NaN"}},
      {"3D mean of padding",
       "AvgPool3D",
       "x=float32[1,1,1,1,1]:2 filterSize=1 strides=2 pad=1",
       {"float32[1,2,2,2,1]:0"}},
      {"3D window that does not fit",
       "AvgPool3D",
       "x=float32[1,1,1,1,1]:2 filterSize=[1,1,3] strides=1 pad=valid",
       {"float32[1,1,1,0,1]:[]"}},
      {"the mean of many is accurate",
       "AvgPool",
       "x=float32[1,2000,2000,1]:0.1 filterSize=2000 strides=1 pad=valid",
       {"float32[1,1,1,1]:0.1"}},
      {"int32 is exact",
       "MaxPool",
       "x=int32[1,1,2,1]:[16777217,-5] filterSize=[1,2] strides=1 pad=same",
       {"int32[1,1,2,1]:[16777217,-5]"}},
      {"channels first",
       "MaxPool3D",
       "x=float32[1,2,1,1,3]:[1,2,3,6,5,4] filterSize=[1,1,2] strides=1 pad=valid dataFormat=NCDHW",
       {"float32[1,2,1,1,2]:[2,3,6,5]"}},
      {"dilation far below zero",
       "Dilation2D",
       "x=float32[1,1,1,1]:-1e30 filter=float32[1,1,1]:0 strides=1 pad=same",
       {"float32[1,1,1,1]:-1e30"}},
      {"a window of NaN passes no gradient",
       "MaxPoolGrad",
       "dy=float32[1,1,1,1]:1 input=float32[1,1,1,1]:NaN filterSize=1 strides=1 pad=valid",
       {"float32[1,1,1,1]:0"}},
  });
}

TEST(PoolTest, GivesTheIndicesOfMaxima) {
  constexpr std::string_view k = "MaxPoolWithArgmax";
  NnTester().ExpectResults({
      {"in each image",
       k,
       "x=float32[2,1,2,2]:[1,4,3,2,5,5,5,6] filterSize=2 strides=2 pad=same",
       {"float32[2,1,1,2]:[3,4,5,6]", "int32[2,1,1,2]:[2,1,0,3]"}},
      {"in the batch",
       k,
       "x=uint8[2,1,2,2]:[1,4,3,2,5,5,5,6] filterSize=2 strides=2 pad=same "
       "includeBatchInIndex=true",
       {"uint8[2,1,1,2]:[3,4,5,6]", "int32[2,1,1,2]:[2,1,4,7]"}},
      {"NaN has none, but -inf has",
       k,
       "x=float32[1,1,1,4]:[1,NaN,-inf,NaN] filterSize=1 strides=1 pad=valid",
       {"float32[1,1,1,4]:[1,-inf,-inf,-inf]", "int32[1,1,1,4]:[0,-1,2,-1]"}},
  });
}

TEST(PoolTest, RejectsShapesThatDisagree) {
  NnTester().ExpectErrors({
      {"rank", "MaxPool3D", "x=float32[1,1,1,1]:0 filterSize=1 strides=1 pad=0", "rank 5"},
      {"dy", "AvgPoolGrad", "dy=[1] input=float32[1,2,2,1]:0 filterSize=2 strides=1 pad=0",
       "dy must have shape [1,1,1,1]"},
      {"output", "MaxPoolGrad",
       "dy=float32[1,1,1,1]:0 input=float32[1,1,1,1]:0 output=[1] filterSize=1 strides=1 pad=0",
       "output must have shape"},
      {"channels", "Dilation2D", "x=float32[1,1,1,2]:0 filter=float32[1,1,3]:0 strides=1 pad=same",
       "channels differ"},
      {"dy of a dilation", "Dilation2DBackpropFilter",
       "x=float32[1,2,2,1]:0 filter=float32[1,1,1]:0 dy=float32[1,1,1,1]:0 strides=1 pad=same",
       "dy must have shape [1,2,2,1]"},
  });
}

}  // namespace
}  // namespace tensord::testing
