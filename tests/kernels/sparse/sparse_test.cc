#include <cstdint>
#include <vector>

#include "gtest/gtest.h"
#include "kernels/families.h"
#include "tests/support/kernel_testing.h"

namespace tensord::testing {
namespace {

constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;

const KernelTester& Tester() {
  static const KernelTester tester(SparseKernels());
  return tester;
}

Tensor VectorOf(const std::vector<int32_t>& values) {
  return ValueOf(Tensor::Copy<int32_t>({std::ssize(values)}, values));
}

TEST(SparseTest, Computes) {
  Tester().ExpectResults({
      {"unsorted, with gaps",
       "SparseFillEmptyRows",
       "indices=int32:[[3,1],[1,1],[3,0]] values=[5,6,7] denseShape=int32:[5,2] defaultValue=-1",
       {"int32:[[0,0],[1,1],[2,0],[3,1],[3,0],[4,0]]", "[-1,6,-1,5,7,-1]",
        "[true,false,true,false,true]", "int32:[3,1,4]"}},
      {"int64 and strings",
       "SparseFillEmptyRows",
       R"(indices=int64:[[1]] values=["a"] denseShape=int32:[2] defaultValue="z")",
       {"int64:[[0],[1]]", R"(["z","a"])", "[true,false]", "int64:[1]"}},
      {"inferred size",
       "SparseReshape",
       "inputIndices=int32:[[0,1],[1,2]] inputShape=int32:[2,3] newShape=int32:[3,-1]",
       {"int32:[[0,1],[2,1]]", "int32:[3,2]"}},
      {"beyond int32",
       "SparseReshape",
       "inputIndices=int64:[[99999,99999]] inputShape=int32:[100000,100000] newShape=int32:[-1]",
       {"int64:[[9999999999]]", "int64:[10000000000]"}},
      {"one value",
       "SparseToDense",
       "sparseIndices=int32:[0,2] sparseValues=7 defaultValue=1 outputShape=[3]",
       {"[7,1,7]"}},
      {"last wins",
       "SparseToDense",
       "sparseIndices=int32:[[0,1],[0,1]] sparseValues=[5,6] defaultValue=0 outputShape=[1,2]",
       {"[[0,6]]"}},
      {"missing segment",
       "SparseSegmentSum",
       "data=[[1,2],[3,4]] indices=int32:[0,1,1] segmentIds=int32:[0,0,2]",
       {"[[4,6],[0,0],[3,4]]"}},
      {"no segments",
       "SparseSegmentSum",
       "data=[1] indices=int32[0]:[] segmentIds=int32[0]:[]",
       {"float32[0]:[]"}},
      {"missing segment",
       "SparseSegmentMean",
       "data=[1,2] indices=int32:[0,1] segmentIds=int32:[1,1]",
       {"[0,1.5]"}},
      {"keeps its dtype",
       "SparseSegmentMean",
       "data=int32:[2147483647,-1,-2] indices=int32:[0,0,1,2] segmentIds=int32:[0,0,1,1]",
       {"int32:[2147483647,-1]"}},
  });
}

TEST(SparseTest, RefusesBadArguments) {
  Tester().ExpectErrors({
      {"row", "SparseFillEmptyRows",
       "indices=int32:[[2,0]] values=[1] denseShape=int32:[2,2] defaultValue=0", "indices[0,0]"},
      {"fewer values", "SparseFillEmptyRows",
       "indices=int32:[[0],[1]] values=[1] denseShape=int32:[2] defaultValue=0", "indices"},
      {"negative size", "SparseFillEmptyRows",
       "indices=int32[0,1]:[] values=float32[0]:[] denseShape=int32:[-1] defaultValue=0",
       "negative"},
      {"endless rows", "SparseFillEmptyRows",
       "indices=int32:[[0]] values=[1] denseShape=int64:[1000000000000] defaultValue=0", "",
       kExhausted},
      {"index", "SparseReshape",
       "inputIndices=int32:[[0,3]] inputShape=int32:[2,3] newShape=int32:[6]", "inputIndices[0,1]"},
      {"count", "SparseReshape", "inputIndices=int32:[[0]] inputShape=int32:[2] newShape=int32:[3]",
       "must hold the 2 elements"},
      {"beyond int32", "SparseReshape",
       "inputIndices=int32:[[0,0]] inputShape=int32:[100000,100000] newShape=int32:[-1]",
       "overflows int32"},
      {"each axis", "SparseToDense",
       "sparseIndices=int32:[[0,3]] sparseValues=1 defaultValue=0 outputShape=[2,2]", "got 3"},
      {"values", "SparseToDense",
       "sparseIndices=int32:[0,1] sparseValues=[1] defaultValue=0 outputShape=[2]", "sparseValues"},
      {"dtypes", "SparseToDense",
       "sparseIndices=int32:0 sparseValues=1 defaultValue=true outputShape=[2]", "dtype"},
      {"index", "SparseSegmentSum", "data=[1] indices=int32:[1] segmentIds=int32:[0]",
       "indices[0]"},
      {"order", "SparseSegmentSum", "data=[1] indices=int32:[0,0] segmentIds=int32:[1,0]",
       "ascending"},
      {"last id", "SparseSegmentMean",
       "data=[1] indices=int32:[0] segmentIds=int64:[9223372036854775807]", "overflows"},
  });
}

TEST(SparseTest, EndlessSumStopsWhenCancelled) {
  const Tensor zeros = VectorOf(std::vector<int32_t>(1 << 20));
  Tester().ExpectStopsWhenCancelled("SparseSegmentSum", "data=float32[1,1000000]:1",
                                    {{"indices", zeros}, {"segmentIds", zeros}});
}

TEST(RaggedTest, Computes) {
  Tester().ExpectResults({
      {"two levels",
       "RaggedGather",
       "paramsNestedSplits.0=int32:[0,1,3] paramsNestedSplits.1=int32:[0,2,2,3] "
       "paramsDenseValues=[1,2,3] indices=int32:[1,0]",
       {"int32:[0,2,3]", "int32:[0,0,1,3]", "[3,1,2]"}},
      {"scalar index",
       "RaggedGather",
       "paramsNestedSplits.0=int32:[0,1,3] paramsDenseValues=[1,2,3] indices=int32:1",
       {"[2,3]"}},
      {"a matrix of indices",
       "RaggedGather",
       "paramsNestedSplits.0=int64:[0,1,3] paramsDenseValues=[1,2,3] indices=int32:[[1],[0]]",
       {"int64:[0,1,2]", "int64:[0,2,3]", "[2,3,1]"}},
      {"up, nowhere and down",
       "RaggedRange",
       "starts=int32:[0,5,3] limits=int32:[3,1,0] deltas=int32:[2,1,-2]",
       {"int32:[0,2,2,4]", "int32:[0,2,3,1]"}},
      {"scalars", "RaggedRange", "starts=0 limits=1 deltas=0.5", {"int32:[0,2]", "[0,0.5]"}},
      {"all of int64",
       "RaggedRange",
       "starts=int64:-9223372036854775808 limits=int64:9223372036854775807 "
       "deltas=int64:9223372036854775807",
       {"int32:[0,3]", "int64:[-9223372036854775808,-1,9223372036854775806]"}},
      {"cut and padded",
       "RaggedTensorToTensor",
       R"(shape=int32:[3,2] values=[1,2,3,4] defaultValue=9 rowPartitionTensors.0=int32:[0,3,4] )"
       R"(rowPartitionTypes=["ROW_SPLITS"])",
       {"[[1,2],[4,9],[9,9]]"}},
      {"unknown shape, default row",
       "RaggedTensorToTensor",
       R"(shape=int32:-1 values=[[1,2],[3,4]] defaultValue=[8,9] rowPartitionTensors.0=int32:2 )"
       R"(rowPartitionTensors.1=int32:[1,1] rowPartitionTypes=["FIRST_DIM_SIZE","VALUE_ROWIDS"])",
       {"[[[8,9],[8,9]],[[1,2],[3,4]]]"}},
  });
}

TEST(RaggedTest, RefusesBadArguments) {
  Tester().ExpectErrors({
      {"index", "RaggedGather",
       "paramsNestedSplits.0=int32:[0,1] paramsDenseValues=[1] indices=int32:[1]", "indices[0]"},
      {"one past the next level", "RaggedGather",
       "paramsNestedSplits.0=int32:[0,2] paramsNestedSplits.1=int32:[0,1] paramsDenseValues=[1] "
       "indices=int32:[0]",
       "paramsNestedSplits.0 must not pass the 1 items"},
      {"delta", "RaggedRange", "starts=0 limits=1 deltas=[1,0]", "deltas[1] must not be 0"},
      {"NaN", "RaggedRange", "starts=NaN limits=1 deltas=1", "finite"},
      {"lengths", "RaggedRange", "starts=[0] limits=[1,2] deltas=1", "one length"},
      {"too many in all", "RaggedRange", "starts=0 limits=[2e9,2e9] deltas=1", "overflows int32"},
      {"splits past the values", "RaggedTensorToTensor",
       R"(shape=int32:-1 values=[1] defaultValue=0 rowPartitionTensors.0=int32:[0,2] )"
       R"(rowPartitionTypes=["ROW_SPLITS"])",
       "describe 2 values"},
      {"row id", "RaggedTensorToTensor",
       R"(shape=int32:-1 values=[1] defaultValue=0 rowPartitionTensors.0=int32:1 )"
       R"(rowPartitionTensors.1=int32:[1] rowPartitionTypes=["FIRST_DIM_SIZE","VALUE_ROWIDS"])",
       "rowPartitionTensors.1[0]"},
      {"row ids first", "RaggedTensorToTensor",
       R"(shape=int32:-1 values=[1] defaultValue=0 rowPartitionTensors.0=int32:[0] )"
       R"(rowPartitionTypes=["VALUE_ROWIDS"])",
       "cannot be VALUE_ROWIDS"},
      {"default", "RaggedTensorToTensor",
       R"(shape=int32:-1 values=[1] defaultValue=[0,0] rowPartitionTensors.0=int32:[0,1] )"
       R"(rowPartitionTypes=["ROW_SPLITS"])",
       "must broadcast"},
  });
}

TEST(RaggedTest, RowsOfVeryDifferentLengthsAreSharedAmongWorkers) {
  constexpr int32_t kWidth = 70;
  std::vector<int32_t> lengths;
  std::vector<int32_t> splits = {0};
  std::vector<int32_t> values;
  std::vector<int32_t> dense;
  for (int32_t row = 0; row < 3000; ++row) {
    lengths.push_back(row == 1500 ? 200000 : row % 3 * (row % 50));
    for (int32_t i = 0; i < lengths.back(); ++i) values.push_back(i);
    for (int32_t i = 0; i < kWidth; ++i) dense.push_back(i < lengths.back() ? i : -1);
    splits.push_back(splits.back() + lengths.back());
  }

  const Tensors range = ValueOf(Tester().TryCall("RaggedRange", "starts=int32:0 deltas=int32:1",
                                                 {{"limits", VectorOf(lengths)}}));
  EXPECT_TRUE(TensorsMatch(range[0], VectorOf(splits)));
  EXPECT_TRUE(TensorsMatch(range[1], VectorOf(values)));

  const Tensor padded =
      Tester().Call("RaggedTensorToTensor",
                    R"(shape=int32:[-1,70] defaultValue=int32:-1 rowPartitionTypes=["ROW_SPLITS"])",
                    {{"values", range[1]}, {"rowPartitionTensors.0", range[0]}});
  EXPECT_TRUE(TensorsMatch(padded, VectorOf(dense).As({DType::kInt32, {3000, kWidth}})));

  const Tensor longest =
      Tester().Call("RaggedGather", "indices=int32:1500",
                    {{"paramsDenseValues", range[1]}, {"paramsNestedSplits.0", range[0]}});
  EXPECT_TRUE(TensorsMatch(longest, VectorOf({&values[splits[1500]], &values[splits[1501]]})));
}

}  // namespace
}  // namespace tensord::testing
