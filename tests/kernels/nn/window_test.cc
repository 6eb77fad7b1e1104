#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "tests/kernels/nn/reference.h"

namespace tensord::testing {
namespace {

TEST(WindowTest, PlacesWindowsOverARow) {
  const struct {
    std::string_view name;
    std::string arguments;
    std::string_view maxima;
  } cases[] = {
      {"valid", "filterSize=[1,2] strides=2 pad=valid", "float32[1,1,2,1]:[2,4]"},
      {"same pads more after", "filterSize=[1,2] strides=1 pad=same",
       "float32[1,1,5,1]:[2,3,4,5,5]"},
      {"same never crops", "filterSize=1 strides=3 pad=same", "float32[1,1,2,1]:[1,4]"},
      {"number", "filterSize=3 strides=2 pad=1", "float32[1,1,3,1]:[2,4,5]"},
      {"pairs", "filterSize=1 strides=2 pad=[[0,0],[0,0],[1,0],[0,0]]",
       "float32[1,1,3,1]:[-inf,2,4]"},
      {"floor", "filterSize=[1,2] strides=2 pad=0 dimRoundingMode=floor", "float32[1,1,2,1]:[2,4]"},
      {"round a half up", "filterSize=[1,2] strides=2 pad=0 dimRoundingMode=round",
       "float32[1,1,3,1]:[2,4,5]"},
      {"round a third down", "filterSize=1 strides=3 pad=0 dimRoundingMode=round",
       "float32[1,1,2,1]:[1,4]"},
      {"ceil", "filterSize=1 strides=3 pad=0 dimRoundingMode=ceil", "float32[1,1,3,1]:[1,4,-inf]"},
      {"just too wide", "filterSize=[1,6] strides=1 pad=valid", "float32[1,1,0,1]:[]"},
      {"huge window", "filterSize=500000000 strides=1 pad=same", "float32[1,1,5,1]:5"},
      {"huge stride", "filterSize=1 strides=2147483647 pad=same", "float32[1,1,1,1]:1"},
  };
  for (const auto& c : cases) {
    const std::string arguments = "x=float32[1,1,5,1]:[1,2,3,4,5] " + c.arguments;
    NnTester().ExpectResults({{c.name, "MaxPool", arguments, {c.maxima}}});
  }
}

TEST(WindowTest, RejectsBadWindows) {
  const struct {
    std::string_view name;
    std::string arguments;
    std::string_view error;
  } cases[] = {
      {"zero stride", "filterSize=1 strides=0 pad=same", "strides"},
      {"three strides", "filterSize=1 strides=[1,1,1] pad=same", "one integer or 2, got [1,1,1]"},
      {"zero size", "filterSize=[1,0] strides=1 pad=same", "filterSize"},
      {"size overflows", "filterSize=2147483647 strides=1 pad=same", "overflows"},
      {"negative padding", "filterSize=1 strides=1 pad=-1", "pad"},
      {"unknown padding", "filterSize=1 strides=1 pad=full", "pad"},
      {"too few pairs", "filterSize=1 strides=1 pad=[[1,1],[1,1]]", "each of the 4 axes"},
      {"result overflows", "filterSize=1 strides=1 pad=2147483647", "overflows"},
      {"rounding a mode", "filterSize=1 strides=1 pad=same dimRoundingMode=ceil",
       "needs pad to be"},
      {"does not fit", "filterSize=[1,7] strides=1 pad=valid", "axis 1 it spans 7 of 5"},
  };
  for (const auto& c : cases) {
    const std::string arguments = "x=float32[1,1,5,1]:0 " + c.arguments;
    NnTester().ExpectErrors({{c.name, "MaxPool", arguments, c.error}});
  }
}

TEST(WindowTest, LongWorkStopsWhenCancelled) {
  const struct {
    std::string_view kernel;
    std::string_view arguments;
  } cases[] = {
      {"MaxPool", "x=float32[1,3000,3000,1]:1 filterSize=3000 strides=1 pad=same"},
      {"AvgPool3D", "x=float32[1,200,200,200,1]:1 filterSize=200 strides=1 pad=same"},
      {"AvgPoolGrad",
       "dy=float32[1,2000,2000,1]:1 input=float32[1,2000,2000,1]:1 filterSize=2000 "
       "strides=1 pad=same"},
      {"Dilation2D", "x=float32[1,2000,2000,1]:1 filter=float32[900,900,1]:1 strides=1 pad=same"},
      {"Conv2D", "x=float32[1,2000,2000,1]:1 filter=float32[900,900,1,1]:1 strides=1 pad=same"},
      {"Conv2D", "x=float32[1,300,300,256]:1 filter=float32[7,7,256,256]:1 strides=1 pad=same"},
      {"Conv2DBackpropInput",
       "dy=float32[1,2000,2000,1]:1 filter=float32[900,900,1,1]:1 "
       "inputShape=[1,2000,2000,1] strides=1 pad=same"},
      {"Conv2DBackpropFilter",
       "x=float32[1,2000,2000,1]:1 dy=float32[1,2000,2000,1]:1 "
       "filterShape=[900,900,1,1] strides=1 pad=same"},
      {"DepthwiseConv2dNativeBackpropFilter",
       "x=float32[1,2000,2000,1]:1 dy=float32[1,2000,2000,1]:1 filterShape=[900,900,1,1] strides=1 "
       "pad=same"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.arguments);
    NnTester().ExpectStopsWhenCancelled(c.kernel, c.arguments);
  }
}

}  // namespace
}  // namespace tensord::testing
