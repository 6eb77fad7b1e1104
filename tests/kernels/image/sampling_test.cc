// Resizing, cropping and warping.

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
  static const KernelTester tester(ImageKernels());
  return tester;
}

TEST(ResizeTest, GivesKnownResults) {
  Tester().ExpectResults({
      {"plain",
       "ResizeBilinear",
       "images=float32[1,1,2,1]:[0,4] size=[1,4]",
       {"float32[1,1,4,1]:[0,2,4,4]"}},
      {"aligned corners",
       "ResizeBilinear",
       "images=uint8[1,2,1,1]:[0,4] size=[3,1] alignCorners=true",
       {"float32[1,3,1,1]:[0,2,4]"}},
      {"half pixels",
       "ResizeBilinear",
       "images=float32[1,1,2,1]:[0,4] size=[1,4] halfPixelCenters=true",
       {"float32[1,1,4,1]:[0,1,3,4]"}},
      {"no channels",
       "ResizeBilinear",
       "images=float32[1,1,1,0]:[] size=[100000000,100000000]",
       {"float32[1,100000000,100000000,0]:[]"}},
      {"large integers stay exact",
       "ResizeNearestNeighbor",
       "images=int32[1,1,1,1]:16777217 size=[1,2]",
       {"int32[1,1,2,1]:16777217"}},
      {"nearest with aligned corners",
       "ResizeNearestNeighbor",
       "images=uint8[1,1,2,1]:[1,2] size=[1,3] alignCorners=true",
       {"uint8[1,1,3,1]:[1,2,2]"}},
      {"strings",
       "ResizeNearestNeighbor",
       R"(images=[[[["a"],["b"]]]] size=[1,3])",
       {R"([[[["a"],["a"],["b"]]]])"}},
      {"the gradient has the images' shape",
       "ResizeBilinearGrad",
       "images=float32[1,1,2,1]:0 dy=float32[1,1,4,1]:1",
       {"float32[1,1,2,1]:[1.5,2.5]"}},
      {"the gradient heeds half pixels",
       "ResizeBilinearGrad",
       "images=float32[1,1,2,1]:0 dy=float32[1,1,4,1]:1 halfPixelCenters=true",
       {"float32[1,1,2,1]:[2,2]"}},
      {"an empty dy",
       "ResizeNearestNeighborGrad",
       "images=float32[1,1,2,1]:5 dy=float32[1,0,1000000000000,1]:[]",
       {"float32[1,1,2,1]:0"}},
  });
}

TEST(CropAndWarpTest, GivesKnownResults) {
  Tester().ExpectResults({
      {"a flipped box",
       "CropAndResize",
       "image=float32[2,1,2,1]:[9,9,0,4] boxes=[[0,1,0,0]] boxInd=int32:[1] cropSize=[1,3]",
       {"float32[1,1,3,1]:[4,2,0]"}},
      {"one sample takes the middle",
       "CropAndResize",
       "image=int32[1,2,2,1]:[1,2,3,4] boxes=[[0,0,1,1]] boxInd=int64:[0] cropSize=[1,1]",
       {"float32[1,1,1,1]:2.5"}},
      {"outside",
       "CropAndResize",
       "image=float32[1,1,2,1]:[1,2] boxes=[[0,-1,0,2]] boxInd=int32:[0] cropSize=[1,4] "
       "method=nearest extrapolationValue=7",
       {"float32[1,1,4,1]:[7,1,2,7]"}},
      {"a box of NaN and inf",
       "CropAndResize",
       "image=float32[1,2,2,1]:1 boxes=[[NaN,0,1,inf]] boxInd=int32:[0] cropSize=[2,2]",
       {"float32[1,2,2,1]:0"}},
      {"rounding keeps the last edge",
       "CropAndResize",
       "image=float32[1,1,8,1]:1 boxes=[[0,0,1,1]] boxInd=int32:[0] cropSize=[1,26]",
       {"float32[1,1,26,1]:1"}},
      {"each image has its transform",
       "Transform",
       "image=float32[2,1,2,1]:[1,2,3,4] transforms=[[1,0,1,0,1,0,0,0],[1,0,-1,0,1,0,0,0]] "
       "fillValue=9",
       {"float32[2,1,2,1]:[2,9,9,3]"}},
      {"one transform for all",
       "Transform",
       "image=float32[2,1,2,1]:[2,4,6,8] transforms=[[1,0,0.5,0,1,0,0,0]] interpolation=bilinear",
       {"float32[2,1,2,1]:[3,2,7,4]"}},
      {"reflect",
       "Transform",
       "image=float32[1,1,3,1]:[1,2,3] transforms=[[1,0,-4,0,1,0,0,0]] fillMode=reflect "
       "outputShape=[1,11]",
       {"float32[1,1,11,1]:[3,3,2,1,1,2,3,3,2,1,1]"}},
      {"wrap",
       "Transform",
       "image=float32[1,1,4,1]:[1,2,3,4] transforms=[[1,0,-2,0,1,0,0,0]] fillMode=wrap "
       "outputShape=[1,8]",
       {"float32[1,1,8,1]:[3,4,1,2,3,4,1,2]"}},
      {"nearest edge",
       "Transform",
       "image=float32[1,1,2,1]:[1,2] transforms=[[1e30,0,-1,0,1,0,0,0]] fillMode=nearest",
       {"float32[1,1,2,1]:[1,2]"}},
      {"a point at infinity",
       "Transform",
       "image=float32[1,1,2,1]:[1,2] transforms=[[1,0,0,0,1,0,-1,0]] fillMode=nearest fillValue=9",
       {"float32[1,1,2,1]:[1,9]"}},
      {"a transform of NaN",
       "Transform",
       "image=float32[1,1,2,1]:1 transforms=float32[1,8]:NaN interpolation=bilinear fillMode=wrap",
       {"float32[1,1,2,1]:0"}},
      {"a quarter turn",
       "RotateWithOffset",
       "image=float32[1,2,2,1]:[1,2,3,4] radians=1.5707963 center=0.25",
       {"float32[1,2,2,1]:[2,4,1,3]"}},
      {"a colour outside",
       "RotateWithOffset",
       "image=float32[1,1,1,4]:0 radians=3.14 fillValue=[1,2,3] center=[5,0]",
       {"float32[1,1,1,4]:[1,2,3,255]"}},
  });
}

TEST(SamplingTest, RejectsBadArguments) {
  Tester().ExpectErrors({
      {"low rank", "ResizeBilinear", "images=[[1]] size=[1,1]", "rank"},
      {"one size", "ResizeBilinear", "images=[[[[1]]]] size=[1]", "size must be [height, width]"},
      {"negative size", "ResizeNearestNeighbor", "images=[[[[1]]]] size=[1,-1]", "-1"},
      {"overflow", "ResizeBilinear", "images=[[[[1]]]] size=[4294967296,4294967296]", "overflows"},
      {"no pixels", "ResizeBilinear", "images=float32[1,0,1,1]:[] size=[1,1]", "no pixels"},
      {"both alignments", "ResizeBilinear",
       "images=[[[[1]]]] size=[1,1] alignCorners=true halfPixelCenters=true", "cannot both"},
      {"dy with other channels", "ResizeBilinearGrad", "images=[[[[1]]]] dy=[[[[1,2]]]]", "dy"},
      {"dy of another size", "ResizeNearestNeighborGrad",
       "images=[[[[1]]]] dy=[[[[1]]]] size=[2,2]", "dy"},
      {"no such image", "CropAndResize",
       "image=[[[[1]]]] boxes=[[0,0,1,1]] boxInd=int32:[1] cropSize=[1,1]",
       "boxInd[0] must be in [0, 1), got 1"},
      {"short box", "CropAndResize",
       "image=[[[[1]]]] boxes=[[0,0,1]] boxInd=int32:[0] cropSize=[1,1]", "boxes"},
      {"too few indices", "CropAndResize",
       "image=[[[[1]]]] boxes=float32[2,4]:0 boxInd=int32:[0] cropSize=[1,1]", "boxInd"},
      {"too many transforms", "Transform", "image=[[[[1]]]] transforms=float32[2,8]:0",
       "transforms must"},
      {"two fill values", "RotateWithOffset", "image=[[[[1]]]] radians=1 fillValue=[1,2]",
       "fillValue"},
      {"no centre", "RotateWithOffset", "image=[[[[1]]]] radians=1 center=[]", "center"},
      {"five channels", "DecodeImage", "contents=uint8:[0] channels=5",
       "channels must be at most 4"},
      {"no such level", "EncodePng", "image=uint8[1,1,1]:0 compression=10",
       "compression must be at most 9"},
  });
}

// A tensor whose elements are `value(image, row, column, channel)`.
template <class Value>
Tensor Generate(const Shape& shape, const Value& value) {
  Tensor y = ValueOf(Tensor::Allocate({DType::kFloat32, shape}));
  const int64_t height = shape.dim(1);
  const int64_t width = shape.dim(2);
  const int64_t channels = shape.dim(3);
  for (int64_t i = 0; float& element : y.mutable_values<float>()) {
    const int64_t pixel = i / channels;
    element = static_cast<float>(value(pixel / width / height,
                                       static_cast<double>(pixel / width % height),
                                       static_cast<double>(pixel % width), i % channels));
    ++i;
  }
  return y;
}

// Samples `x` between pixels, with its edges extended.
auto Interpolator(const Tensor& x) {
  return [values = x.data<float>(), height = x.dim(1), width = x.dim(2), channels = x.dim(3)](
             int64_t image, double row, double column, int64_t channel) {
    const auto top = static_cast<int64_t>(std::floor(row));
    const auto left = static_cast<int64_t>(std::floor(column));
    double sum = 0;
    for (const int64_t r : {top, top + 1}) {
      for (const int64_t c : {left, left + 1}) {
        const int64_t pixel = (image * height + std::clamp<int64_t>(r, 0, height - 1)) * width +
                              std::clamp<int64_t>(c, 0, width - 1);
        sum += (1 - std::abs(row - static_cast<double>(r))) *
               (1 - std::abs(column - static_cast<double>(c))) * values[pixel * channels + channel];
      }
    }
    return sum;
  };
}

double Dot(const Tensor& a, const Tensor& b) {
  return std::inner_product(a.values<float>().begin(), a.values<float>().end(), b.data<float>(),
                            0.0);
}

TEST(ResizeTest, MatchesANaiveLoopAndTheGradientIsItsAdjoint) {
  const struct {
    std::string_view name;
    Shape shape;
    int64_t height;
    int64_t width;
  } cases[] = {
      {"larger colours", {2, 37, 41, 3}, 150, 131},
      {"smaller and grey", {2, 200, 1100, 1}, 31, 45},
      {"wider than a tile", {1, 3, 1500, 1}, 20, 2500},
      {"channels with a tail", {1, 50, 230, 19}, 33, 61},
      {"deeper than a tile", {1, 2, 3, 4099}, 3, 2},
      {"from one pixel", {1, 1, 1, 2}, 3, 5},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    const Tensor x = RandomTensor({DType::kFloat32, c.shape}, 1);
    const Shape shape = {x.dim(0), c.height, c.width, x.dim(3)};
    const Tensor dy = RandomTensor({DType::kFloat32, shape}, 2);
    const double down = static_cast<double>(x.dim(1)) / static_cast<double>(c.height);
    const double across = static_cast<double>(x.dim(2)) / static_cast<double>(c.width);
    const auto sample = Interpolator(x);
    const std::string arguments =
        absl::StrFormat("size=[%d,%d] halfPixelCenters=true", c.height, c.width);
    for (const bool bilinear : {true, false}) {
      const std::string kernel = bilinear ? "ResizeBilinear" : "ResizeNearestNeighbor";
      const auto place = [&](double position) {
        return bilinear ? position - 0.5 : std::floor(position);
      };
      const Tensor expected = Generate(shape, [&](int64_t image, double row, double column,
                                                  int64_t channel) {
        return sample(image, place((row + 0.5) * down), place((column + 0.5) * across), channel);
      });
      ForEachSimdTarget([&] {
        EXPECT_TRUE(TensorsMatch(Tester().Call(kernel, arguments, {{"images", x}}), expected, 1e-6))
            << kernel;
      });
      const Tensor dx = Tester().Call(kernel + "Grad", arguments, {{"images", x}, {"dy", dy}});
      EXPECT_NEAR(Dot(dx, x), Dot(dy, expected), 1e-3) << kernel;
    }
  }
}

TEST(CropAndWarpTest, MatchANaiveLoop) {
  const Tensor x = RandomTensor({DType::kFloat32, {2, 65, 129, 3}}, 3);
  const auto sample = Interpolator(x);
  const Tensor crops =
      Generate({2, 41, 1537, 3}, [&](int64_t box, double row, double column, int64_t channel) {
        const double y = box == 0 ? -16 + row * 2 : 64 - row * 1.6;
        const double across = box == 0 ? 32 + column / 12 : 128 - column / 12;
        return y < 0 || across > 128 ? 5 : sample(1 - box, y, across, channel);
      });
  ForEachSimdTarget([&] {
    const Tensor y = Tester().Call("CropAndResize",
                                   "boxes=[[-0.25,0.25,1,1.25],[1,1,0,0]] boxInd=int32:[1,0] "
                                   "cropSize=[41,1537] extrapolationValue=5",
                                   {{"image", x}});
    EXPECT_TRUE(TensorsMatch(y, crops, 1e-6));
  });

  const Tensor warped =
      Generate(x.shape(), [&](int64_t image, double row, double column, int64_t channel) {
        const double depth = 1 + row / 128;
        return sample(image, (column / 4 + row - 9) / depth, (1.5 * column - row / 2 + 3) / depth,
                      channel);
      });
  const Tensor y = Tester().Call(
      "Transform",
      "transforms=[[1.5,-0.5,3,0.25,1,-9,0,0.0078125]] interpolation=bilinear fillMode=nearest",
      {{"image", x}});
  EXPECT_TRUE(TensorsMatch(y, warped, 1e-6));
}

TEST(SamplingTest, StopsWhenCancelled) {
  Tester().ExpectStopsWhenCancelled("ResizeBilinear", "images=[[[[1]]]] size=[1,100000000]");
  Tester().ExpectStopsWhenCancelled(
      "Transform", "image=[[[[1]]]] transforms=float32[1,8]:1 outputShape=[10000,10000]");
}

}  // namespace
}  // namespace tensord::testing
