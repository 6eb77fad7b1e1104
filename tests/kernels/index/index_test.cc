#include <algorithm>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/families.h"
#include "tests/support/kernel_testing.h"

namespace tensord::testing {
namespace {

const KernelTester& Tester() {
  static const KernelTester tester(IndexKernels());
  return tester;
}

template <class T>
Tensor TensorOf(Shape shape, const std::vector<T>& values) {
  return ValueOf(Tensor::Copy<T>(std::move(shape), values));
}

Tensor RandomIndices(Shape shape, int64_t limit) {
  return RandomTensor({DType::kInt32, std::move(shape)}, 7, 0, static_cast<double>(limit));
}

TEST(IndexTest, Gathers) {
  Tester().ExpectResults({
      {"columns", "GatherV2", "x=[[1,2,3],[4,5,6]] indices=int64:[2,0] axis=-1", {"[[3,1],[6,4]]"}},
      {"scalar index", "GatherV2", R"(x=["a","b"] indices=int32:1)", {R"("b")"}},
      {"batches",
       "GatherV2",
       "x=[[[1,2],[3,4]],[[5,6],[7,8]]] indices=int32:[[1],[0]] axis=2 batchDims=1",
       {"[[[2],[4]],[[5],[7]]]"}},
      {"negative batchDims",
       "GatherV2",
       "x=[[1,2],[3,4]] indices=int32:[[1],[0]] axis=1 batchDims=-1",
       {"[[2],[3]]"}},
      {"empty and huge",
       "GatherV2",
       "x=float32[1000000000000,2,0]:[] indices=int32:[1] axis=1",
       {"float32[1000000000000,1,0]:[]"}},
      {"elements", "GatherNd", "params=[[1,2],[3,4]] indices=int32:[[1,0],[0,1]]", {"[3,2]"}},
      {"one row", "GatherNd", "params=[[1,2],[3,4]] indices=int32:[1]", {"[3,4]"}},
      {"no coordinates", "GatherNd", "params=[1,2] indices=int32[2,0]:[]", {"[[1,2],[1,2]]"}},
  });
}

TEST(IndexTest, Scatters) {
  Tester().ExpectResults({
      {"repeats add up",
       "ScatterNd",
       "indices=int32:[2,0,2] updates=[1,2,4] shape=[3]",
       {"[2,0,5]"}},
      {"complex",
       "ScatterNd",
       "indices=int32:[[0,1],[0,1]] updates=complex64:[1+2j,3] shape=[1,2]",
       {"complex64:[[0,4+2j]]"}},
      {"bools", "ScatterNd", "indices=int32:[0,0] updates=[true,true] shape=[2]", {"[true,false]"}},
      {"input intact",
       "TensorScatterUpdate",
       "tensor=[1,2] indices=int32:[[0]] updates=[9]",
       {"[9,2]"}},
      {"last wins",
       "TensorScatterUpdate",
       R"(tensor=[["a"],["b"]] indices=int32:[1,1] updates=[["c"],["d"]])",
       {R"([["a"],["d"]])"}},
      {"out of range", "OneHot", "indices=int32:[1,-1,2] depth=2", {"int32:[[0,1],[0,0],[0,0]]"}},
      {"values",
       "OneHot",
       "indices=int32:0 depth=2 onValue=16777217 offValue=-1",
       {"int32:[16777217,-1]"}},
  });
}

TEST(IndexTest, SumsById) {
  Tester().ExpectResults({
      {"empty weights",
       "Bincount",
       "x=int32:[[1,1],[9,0]] weights=float32[0]:[] size=3",
       {"[1,2,0]"}},
      {"no weights", "Bincount", "x=int32:[1,1] size=2", {"int32:[0,2]"}},
      {"weights", "Bincount", "x=int32:[1,1,0] weights=[0.5,1,2] size=2", {"[2,1.5]"}},
      {"rows",
       "DenseBincount",
       "x=int32:[[1,1],[2,0]] weights=[[1,2],[3,4]] size=2",
       {"[[0,3],[4,0]]"}},
      {"binary vector",
       "DenseBincount",
       "x=int32:[1,1,5] weights=[2,3,4] size=2 binaryOutput=true",
       {"[0,1]"}},
      {"no columns", "DenseBincount", "x=int32[2,0]:[] size=1", {"int32:[[0],[0]]"}},
      {"infinity stays put",
       "UnsortedSegmentSum",
       "x=[Infinity,1] segmentIds=int32:[0,1] numSegments=2",
       {"[Infinity,1]"}},
      {"integers stay exact",
       "UnsortedSegmentSum",
       "x=int32:[16777216,1,5] segmentIds=int32:[0,0,-1] numSegments=2",
       {"int32:[16777217,0]"}},
      {"narrow integers widen",
       "UnsortedSegmentSum",
       "x=uint8:[200,200] segmentIds=int32:[0,0] numSegments=1",
       {"int32:[400]"}},
      {"small terms count",
       "UnsortedSegmentSum",
       "x=[16777216,1,1] segmentIds=int32:[0,0,0] numSegments=1",
       {"[16777218]"}},
      {"a matrix of ids",
       "UnsortedSegmentSum",
       "x=[[1,2],[3,4]] segmentIds=int32:[[0,1],[1,1]] numSegments=2",
       {"[1,9]"}},
  });
}

TEST(IndexTest, Searches) {
  Tester().ExpectResults({
      {"left", "SearchSorted", "sortedSequence=[1,3,3,7] values=[0,3,9]", {"int32:[0,1,4]"}},
      {"right",
       "SearchSorted",
       "sortedSequence=int8:[[3,3],[1,5]] values=int8:[[3],[3]] side=right",
       {"int32:[[2],[1]]"}},
      {"empty sequence", "SearchSorted", "sortedSequence=float32[0]:[] values=[1]", {"int32:[0]"}},
      {"NaN once, zero once",
       "Unique",
       "x=[NaN,-0.0,0,NaN,1]",
       {"[NaN,-0.0,1]", "int32:[0,1,1,0,2]"}},
      {"columns",
       "Unique",
       "x=float64:[[1,2,1],[NaN,4,NaN]] axis=1",
       {"float64:[[1,2],[NaN,4]]", "int32:[0,1,0]"}},
      {"strings are not run together",
       "Unique",
       R"(x=[["a,","b"],["a",",b"],["a,","b"]])",
       {R"([["a,","b"],["a",",b"]])", "int32:[0,1,0]"}},
      {"nothing", "Unique", "x=float32[0]:[]", {"float32[0]:[]", "int32[0]:[]"}},
      {"empty slices", "Unique", "x=float32[2,0]:[]", {"float32[1,0]:[]", "int32:[0,0]"}},
  });
}

TEST(IndexTest, RefusesBadArguments) {
  Tester().ExpectErrors({
      {"too large", "GatherV2", "x=[1,2] indices=int32:[0,2]",
       "indices[1] must be in [0, 2), got 2"},
      {"negative", "GatherV2", "x=[1,2] indices=int32:[-1]", "got -1"},
      {"even if nothing is read", "GatherV2", "x=float32[2,0]:[] indices=int32:[2]", "got 2"},
      {"batchDims after axis", "GatherV2", "x=[[1]] indices=int32:[[0]] batchDims=1",
       "at most axis"},
      {"batches differ", "GatherV2", "x=[[1]] indices=int32:[[0],[0]] axis=1 batchDims=1", "agree"},
      {"each axis", "GatherNd", "params=[[1,2],[3,4]] indices=int32:[[0,3]]", "indices[0,1]"},
      {"too deep", "GatherNd", "params=[1] indices=int32:[[0,0]]", "at most the rank"},
      {"each axis", "ScatterNd", "indices=int32:[[0,3]] updates=[1] shape=[2,2]", "indices[0,1]"},
      {"updates", "ScatterNd", "indices=int32:[[0]] updates=[1] shape=[2,2]", "updates"},
      {"too deep", "ScatterNd", "indices=int32:[0] updates=[1] shape=[]", "more coordinates"},
      {"dtypes", "TensorScatterUpdate", "tensor=[1] indices=int32:[0] updates=int8:[1]", "dtype"},
      {"overflow", "OneHot", "indices=int32:[0,1] depth=9223372036854775807", "overflows"},
      {"negative", "Bincount", "x=int32:[0,-1] size=1", "x[1] must be at least 0"},
      {"weights", "Bincount", "x=int32:[0,1] weights=[1] size=1", "weights"},
      {"rank", "DenseBincount", "x=int32:0 size=1", "rank"},
      {"id", "UnsortedSegmentSum", "x=[1] segmentIds=int32:[1] numSegments=1", "below numSegments"},
      {"ids", "UnsortedSegmentSum", "x=[1] segmentIds=int32:[0,0] numSegments=1", "start of"},
      {"rows", "SearchSorted", "sortedSequence=[[1],[2]] values=[[1]]", "every axis but the last"},
      {"scalar", "Unique", "x=1", "rank"},
  });
}

TEST(IndexTest, GathersAndScattersRowsOfEveryLength) {
  for (const int64_t width : {1, 2, 3, 4, 6, 8, 13, 31, 64, 65, 300000}) {
    SCOPED_TRACE(width);
    constexpr int64_t kRows = 5;
    const int64_t count = std::max<int64_t>(3, 50000 / width);
    const Tensor x = RandomTensor({DType::kUint8, {2, 2, kRows, width}}, 1, 0, 256);
    const Tensor indices = RandomIndices({2, count}, kRows);
    const auto index = [&](int64_t i) { return indices.data<int32_t>()[i]; };
    const auto* source = x.data<uint8_t>();

    std::vector<uint8_t> gathered;
    for (int64_t table = 0; table < 4; ++table) {
      for (int64_t i = 0; i < count; ++i) {
        const uint8_t* row = source + (table * kRows + index(table / 2 * count + i)) * width;
        gathered.insert(gathered.end(), row, row + width);
      }
    }
    EXPECT_TRUE(TensorsMatch(
        Tester().Call("GatherV2", "axis=2 batchDims=1", {{"x", x}, {"indices", indices}}),
        TensorOf({2, 2, count, width}, gathered)));

    const Tensor updates = RandomTensor({DType::kUint8, {2 * count, width}}, 2, 0, 256);
    std::vector<uint8_t> scattered(source, source + x.bytes());
    for (int64_t i = 0; i < 2 * count; ++i) {
      std::copy_n(updates.data<uint8_t>() + i * width, width, &scattered[index(i) * width]);
    }
    const Shape matrix = {4 * kRows, width};
    EXPECT_TRUE(TensorsMatch(Tester().Call("TensorScatterUpdate", "",
                                           {{"tensor", x.As({x.dtype(), matrix})},
                                            {"indices", indices.As({DType::kInt32, {2 * count}})},
                                            {"updates", updates}}),
                             TensorOf(matrix, scattered)));
  }
}

TEST(IndexTest, LargeSegmentSumsAreRoundedOnce) {
  constexpr int64_t kSegments = 37;
  for (const int64_t width : {1, 15, 16, 1100}) {
    const int64_t count = 200000 / width;
    const Tensor x = RandomTensor({DType::kFloat32, {count, width}}, 1);
    const Tensor ids = RandomTensor({DType::kInt32, {count}}, 2, -3, kSegments - 1);
    std::vector<double> sums(kSegments * width);
    for (int64_t i = 0; i < count * width; ++i) {
      const int64_t id = ids.data<int32_t>()[i / width];
      if (id >= 0) sums[id * width + i % width] += x.data<float>()[i];
    }
    const Tensor expected =
        TensorOf({kSegments, width}, std::vector<float>(sums.begin(), sums.end()));
    for (const int workers : {1, 3}) {
      const Tensor y = Tester().Call("UnsortedSegmentSum", "numSegments=37",
                                     {{"x", x}, {"segmentIds", ids}}, workers);
      EXPECT_TRUE(TensorsMatch(y, expected)) << "width " << width << ", workers " << workers;
    }
  }
}

TEST(IndexTest, LargeSearchesAgreeWithTheStandardLibrary) {
  constexpr int64_t kLength = 777;
  constexpr int64_t kValues = 10001;
  const Tensor random = RandomIndices({3, kLength}, 300);
  std::vector<int32_t> sorted(random.values<int32_t>().begin(), random.values<int32_t>().end());
  const Tensor values = RandomTensor({DType::kInt32, {3, kValues}}, 3, -5, 305);
  std::vector<int32_t> left;
  std::vector<int32_t> right;
  for (int64_t row = 0; row < 3; ++row) {
    int32_t* first = &sorted[row * kLength];
    std::sort(first, first + kLength);
    for (int32_t value : values.values<int32_t>().subspan(row * kValues, kValues)) {
      const auto [lower, upper] = std::equal_range(first, first + kLength, value);
      left.push_back(static_cast<int32_t>(lower - first));
      right.push_back(static_cast<int32_t>(upper - first));
    }
  }
  const NamedTensors inputs = {{"sortedSequence", TensorOf({3, kLength}, sorted)},
                               {"values", values}};
  EXPECT_TRUE(
      TensorsMatch(Tester().Call("SearchSorted", "", inputs), TensorOf({3, kValues}, left)));
  EXPECT_TRUE(TensorsMatch(Tester().Call("SearchSorted", "side=right", inputs),
                           TensorOf({3, kValues}, right)));
}

TEST(IndexTest, LargeUniqueAgreesWithAMap) {
  constexpr int64_t kCount = 30000;
  for (const auto& [width, limit] : {std::pair<int64_t, int64_t>{1, 20000}, {3, 25}}) {
    const Tensor x = RandomIndices({kCount, width}, limit);
    std::map<std::vector<int32_t>, int32_t> numbers;
    std::vector<int32_t> values;
    std::vector<int32_t> indices;
    for (int64_t i = 0; i < kCount; ++i) {
      const int32_t* row = x.data<int32_t>() + i * width;
      const auto [entry, is_new] = numbers.emplace(std::vector(row, row + width), numbers.size());
      if (is_new) values.insert(values.end(), row, row + width);
      indices.push_back(entry->second);
    }
    const Tensors y = ValueOf(Tester().TryCall("Unique", "", {{"x", x}}));
    EXPECT_TRUE(TensorsMatch(y[0], TensorOf({std::ssize(numbers), width}, values)));
    EXPECT_TRUE(TensorsMatch(y[1], TensorOf({kCount}, indices)));
  }
}

}  // namespace
}  // namespace tensord::testing
