#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/families.h"
#include "tests/support/kernel_testing.h"

namespace tensord::testing {
namespace {

const KernelTester& Tester() {
  static const KernelTester tester(ImageKernels());
  return tester;
}

TEST(NonMaxSuppressionTest, GivesKnownResults) {
  Tester().ExpectResults({
      {"drops an overlap",
       "NonMaxSuppressionV3",
       "boxes=[[0,0,1,1],[1,1.1,0,0.1],[0,5,1,6]] scores=[1,3,2] maxOutputSize=Infinity",
       {"int32:[1,2]"}},
      {"ties go by index",
       "NonMaxSuppressionV3",
       "boxes=float32[3,4]:0 scores=[1,1,1] maxOutputSize=2",
       {"int32:[0,1]"}},
      {"the threshold itself drops",
       "NonMaxSuppressionV3",
       "boxes=[[0,0,1,2],[0,0,1,1]] scores=[2,1] maxOutputSize=2",
       {"int32:[0]"}},
      {"a threshold of 0 drops all others",
       "NonMaxSuppressionV3",
       "boxes=[[0,0,1,1],[5,5,6,6]] scores=[1,2] maxOutputSize=2 iouThreshold=0",
       {"int32:[1]"}},
      {"NaN and low scores",
       "NonMaxSuppressionV3",
       "boxes=float32[3,4]:NaN scores=[NaN,1,2] maxOutputSize=3 scoreThreshold=1",
       {"int32:[2]"}},
      {"no boxes",
       "NonMaxSuppressionV3",
       "boxes=float32[0,4]:[] scores=float32[0]:[] maxOutputSize=3",
       {"int32[0]:[]"}},
      {"padded",
       "NonMaxSuppressionV4",
       "boxes=[[0,0,1,1],[0,0,1,1]] scores=[1,2] maxOutputSize=3 padToMaxOutputSize=true",
       {"int32:[1,0,0]", "int32:1"}},
      {"a soft overlap changes the order",
       "NonMaxSuppressionV5",
       "boxes=[[0,0,1,2],[0,0,1,1],[5,5,6,6]] scores=[2,1,0.9] maxOutputSize=3 iouThreshold=1 "
       "softNmsSigma=0.5",
       {"int32:[0,2,1]", "[2,0.9,0.7788008]"},
       1e-7},
  });
}

TEST(NonMaxSuppressionTest, RejectsBadArguments) {
  Tester().ExpectErrors({
      {"short boxes", "NonMaxSuppressionV3", "boxes=[[0,0,1]] scores=[1] maxOutputSize=1", "boxes"},
      {"too many scores", "NonMaxSuppressionV3", "boxes=[[0,0,1,1]] scores=[1,2] maxOutputSize=1",
       "scores"},
      {"negative size", "NonMaxSuppressionV3", "boxes=[[0,0,1,1]] scores=[1] maxOutputSize=-1",
       "maxOutputSize must be at least 0"},
      {"threshold above 1", "NonMaxSuppressionV3",
       "boxes=[[0,0,1,1]] scores=[1] maxOutputSize=1 iouThreshold=2",
       "iouThreshold must be in [0, 1], got 2"},
      {"NaN sigma", "NonMaxSuppressionV5",
       "boxes=[[0,0,1,1]] scores=[1] maxOutputSize=1 softNmsSigma=NaN", "softNmsSigma"},
      {"huge padding", "NonMaxSuppressionV4",
       "boxes=[[0,0,1,1]] scores=[1] maxOutputSize=1e12 padToMaxOutputSize=true", "",
       absl::StatusCode::kResourceExhausted},
  });
}

// Boxes of many sizes, in a square of side `extent`.
Tensor ScatteredBoxes(int64_t count, double extent) {
  Tensor boxes = RandomTensor({DType::kFloat32, {count, 4}}, 1, 0, 1);
  for (float* box = boxes.mutable_data<float>(); count > 0; --count, box += 4) {
    for (const int axis : {0, 1}) {
      box[axis] *= static_cast<float>(extent);
      box[axis + 2] = box[axis] + 1 / (0.1F + box[axis + 2]);
    }
  }
  return boxes;
}

double Iou(const float* a, const float* b) {
  const auto area = [](const float* c) { return (double{c[2]} - c[0]) * (double{c[3]} - c[1]); };
  const float shared[] = {std::max(a[0], b[0]), std::max(a[1], b[1]), std::min(a[2], b[2]),
                          std::min(a[3], b[3])};
  if (shared[2] <= shared[0] || shared[3] <= shared[1]) return 0;
  return area(shared) / (area(a) + area(b) - area(shared));
}

TEST(NonMaxSuppressionTest, MatchesANaiveLoop) {
  constexpr int64_t kCount = 1500;
  constexpr double kIouThreshold = 0.3;
  constexpr double kScoreThreshold = 0.1;
  const Tensor boxes = ScatteredBoxes(kCount, 50);
  const Tensor scores = RandomTensor({DType::kFloat32, {kCount}}, 2, 0, 1);
  const struct {
    std::string_view name;
    int64_t limit;
    double sigma;
  } cases[] = {{"a few", 200, 0},
               {"all", kCount, 0},
               {"a few, softly", 200, 0.1},
               {"all, softly", kCount, 0.1}};
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    std::vector<double> left(scores.values<float>().begin(), scores.values<float>().end());
    std::vector<int32_t> indices;
    std::vector<float> kept;
    while (std::ssize(indices) < c.limit) {
      const auto best =
          static_cast<int32_t>(std::max_element(left.begin(), left.end()) - left.begin());
      if (left[best] <= kScoreThreshold) break;
      indices.push_back(best);
      kept.push_back(static_cast<float>(left[best]));
      const auto* corners = boxes.data<float>();
      for (int64_t i = 0; i < kCount; ++i) {
        const double iou = Iou(corners + 4 * i, corners + int64_t{4} * best);
        if (iou >= kIouThreshold) left[i] = 0;
        if (c.sigma > 0) left[i] *= std::exp(-0.5 * iou * iou / c.sigma);
      }
    }
    const Tensors y = ValueOf(Tester().TryCall(
        "NonMaxSuppressionV5",
        absl::StrFormat("maxOutputSize=%d iouThreshold=%g scoreThreshold=%g softNmsSigma=%g",
                        c.limit, kIouThreshold, kScoreThreshold, c.sigma),
        {{"boxes", boxes}, {"scores", scores}}));
    EXPECT_TRUE(TensorsMatch(y[0], ValueOf(Tensor::Copy<int32_t>({std::ssize(indices)}, indices))));
    EXPECT_TRUE(TensorsMatch(y[1], ValueOf(Tensor::Copy<float>({std::ssize(kept)}, kept)), 1e-6));
  }
}

TEST(NonMaxSuppressionTest, StopsWhenCancelled) {
  // Every box overlaps every other, and none enough to be dropped.
  Tester().ExpectStopsWhenCancelled(
      "NonMaxSuppressionV5",
      "scores=float32[100000]:1 maxOutputSize=100000 iouThreshold=1 softNmsSigma=1",
      {{"boxes", ScatteredBoxes(100000, 0.5)}});
}

}  // namespace
}  // namespace tensord::testing
