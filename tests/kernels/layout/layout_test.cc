#include <cstdint>
#include <cstring>
#include <functional>
#include <string>

#include "gtest/gtest.h"
#include "kernels/families.h"
#include "tests/support/kernel_testing.h"

namespace tensord::testing {
namespace {

const KernelTester& Tester() {
  static const KernelTester tester(LayoutKernels());
  return tester;
}

TEST(LayoutTest, ChangesShapes) {
  Tester().ExpectResults({
      {"strings", "Identity", R"(x=["a","bc"])", {R"(["a","bc"])"}},
      {"inferred size", "Reshape", "x=[1,2,3,4] shape=[-1,2]", {"[[1,2],[3,4]]"}},
      {"to a scalar", "Reshape", "x=[[7]] shape=[]", {"7"}},
      {"empty", "Reshape", "x=float32[0,3]:[] shape=[-1,5]", {"float32[0,5]:[]"}},
      {"negative axis", "ExpandDims", "input=[1,2] dim=-1", {"[[1],[2]]"}},
      {"both grow", "BroadcastArgs", "s0=int32:[2,1] s1=int64:[4,1,3]", {"int64:[4,2,3]"}},
      {"unknown size", "BroadcastArgs", "s0=int32:[6,-1] s1=int32:[1]", {"int32:[6,-1]"}},
      {"size 0", "BroadcastArgs", "s0=int32:[0] s1=int32:[1]", {"int32:[0]"}},
  });
}

TEST(LayoutTest, Slices) {
  Tester().ExpectResults({
      {"box", "Slice", "x=[[1,2,3],[4,5,6]] begin=[0,1] size=[2,-1]", {"[[2,3],[5,6]]"}},
      {"first axis only", "Slice", "x=[[1,2],[3,4]] begin=1", {"[[3,4]]"}},
      {"prefix", "Slice", R"(x=["a","b","c"] begin=0 size=2)", {R"(["a","b"])"}},
      {"nothing at the end", "Slice", "x=[1,2] begin=2", {"float32[0]:[]"}},
      {"backward", "StridedSlice", "x=[0,1,2,3,4] begin=[-1] end=[0] strides=[-2]", {"[4,2]"}},
      {"clamped", "StridedSlice", "x=[0,1,2] begin=[-9] end=[9]", {"[0,1,2]"}},
      {"begin after end", "StridedSlice", "x=[0,1,2] begin=[2] end=[1]", {"float32[0]:[]"}},
      {"masks, backward",
       "StridedSlice",
       "x=[0,1,2] begin=[0] end=[0] strides=[-1] beginMask=1 endMask=1",
       {"[2,1,0]"}},
      {"x[..., None, -1]",
       "StridedSlice",
       "x=[[1,2],[3,4]] begin=[0,0,-1] end=[0,0,0] ellipsisMask=1 newAxisMask=2 shrinkAxisMask=4",
       {"[[2],[4]]"}},
      {"extreme stride",
       "StridedSlice",
       "x=[[1,2],[3,4]] begin=[1] end=[-9] strides=[-9223372036854775808]",
       {"[[3,4]]"}},
  });
}

TEST(LayoutTest, Rearranges) {
  Tester().ExpectResults({
      {"default perm", "Transpose", "x=int8:[[1,2,3],[4,5,6]]", {"int8:[[1,4],[2,5],[3,6]]"}},
      {"negative perm",
       "Transpose",
       R"(x=[["a","b"],["c","d"]] perm=[-1,0])",
       {R"([["a","c"],["b","d"]])"}},
      {"empty and huge",
       "Transpose",
       "x=float32[0,1000000000000]:[]",
       {"float32[1000000000000,0]:[]"}},
      {"all axes", "Reverse", "x=[[1,2],[3,4]]", {"[[4,3],[2,1]]"}},
      {"one axis", "Reverse", "x=complex64:[1+2j,3] dims=-1", {"complex64:[3,1+2j]"}},
      {"no axis", "Reverse", "x=[1,2] dims=[]", {"[1,2]"}},
      {"pixels stay whole", "FlipLeftRight", "image=[[[[1,2],[3,4]]]]", {"[[[[3,4],[1,2]]]]"}},
      {"both axes", "Tile", "x=[[1],[2]] reps=[2,3]", {"[[1,1,1],[2,2,2],[1,1,1],[2,2,2]]"}},
      {"no copies", "Tile", "x=[1,2] reps=[0]", {"float32[0]:[]"}},
      {"scalar", "Tile", "x=5 reps=[]", {"5"}},
  });
}

TEST(LayoutTest, Pads) {
  Tester().ExpectResults({
      {"corners",
       "PadV2",
       "x=[[1]] paddings=[[1,0],[1,2]] constantValue=9",
       {"[[9,9,9,9],[9,1,9,9]]"}},
      {"nothing but padding", "PadV2", "x=int32[0,1]:[] paddings=[[1,0],[0,1]]", {"int32:[[0,0]]"}},
      {"strings", "PadV2", R"(x=["a"] paddings=[[1,1]] constantValue="z")", {R"(["z","a","z"])"}},
      {"reflect",
       "MirrorPad",
       "x=[[1,2,3],[4,5,6]] paddings=[[1,0],[2,1]] mode=reflect",
       {"[[6,5,4,5,6,5],[3,2,1,2,3,2],[6,5,4,5,6,5]]"}},
      {"symmetric",
       "MirrorPad",
       "x=[[1,2]] paddings=[[0,1],[2,2]] mode=symmetric",
       {"[[2,1,1,2,2,1],[2,1,1,2,2,1]]"}},
  });
}

TEST(LayoutTest, MovesBlocks) {
  Tester().ExpectResults({
      {"two axes",
       "SpaceToBatchND",
       "x=[[[1,2,3,4],[5,6,7,8]]] blockShape=[2,2] paddings=[[0,0],[0,0]]",
       {"[[[1,3]],[[2,4]],[[5,7]],[[6,8]]]"}},
      {"padded",
       "SpaceToBatchND",
       "x=[[1,2,3],[4,5,6]] blockShape=[2] paddings=[[1,0]]",
       {"[[0,2],[0,5],[1,3],[4,6]]"}},
      {"cropped",
       "BatchToSpaceND",
       "x=[[0,2],[0,5],[1,3],[4,6]] blockShape=[2] crops=[[1,0]]",
       {"[[1,2,3],[4,5,6]]"}},
      {"NHWC",
       "DepthToSpace",
       "x=[[[[1,2,3,4],[5,6,7,8]]]] blockSize=2",
       {"float32[1,2,4,1]:[1,2,5,6,3,4,7,8]"}},
      {"NCHW",
       "DepthToSpace",
       "x=float32[1,8,1,1]:[1,2,3,4,5,6,7,8] blockSize=2 dataFormat=NCHW",
       {"float32[1,2,2,2]:[1,3,5,7,2,4,6,8]"}},
  });
}

TEST(LayoutTest, JoinsAndSplits) {
  Tester().ExpectResults({
      {"with an empty part",
       "Concat",
       "0=[[1],[2]] 1=float32[2,0]:[] 2=[[3,4],[5,6]] axis=-1",
       {"[[1,3,4],[2,5,6]]"}},
      {"mixed dtypes", "Concat", "0=int32:[1] 1=[0.5]", {"[1,0.5]"}},
      {"strings", "Concat", R"(0=["a"] 1=["b","c"])", {R"(["a","b","c"])"}},
      {"last axis", "Pack", "0=[1,2] 1=[3,4] axis=-1", {"[[1,3],[2,4]]"}},
      {"one scalar", "Pack", "0=1", {"[1]"}},
      {"columns", "Unpack", "value=[[1,2],[3,4]] axis=1", {"[1,3]", "[2,4]"}},
      {"nothing", "Unpack", "value=float32[0,2]:[]", {}},
      {"equal parts", "SplitV", "x=[1,2,3,4] numOrSizeSplits=2", {"[1,2]", "[3,4]"}},
      {"a list of one size", "SplitV", "x=[1,2] numOrSizeSplits=[2]", {"[1,2]"}},
      {"the rest first",
       "SplitV",
       "x=[1,2,3] numOrSizeSplits=[-1,0,1]",
       {"[1,2]", "float32[0]:[]", "[3]"}},
  });
}

TEST(LayoutTest, Generates) {
  Tester().ExpectResults({
      {"float32 by default", "Fill", "shape=[2] value=3", {"[3,3]"}},
      {"minus zero", "Fill", "shape=[2] value=-0.0", {"[-0.0,-0.0]"}},
      {"strings", "Fill", R"(shape=[2] value="hi")", {R"(["hi","hi"])"}},
      {"exact int64",
       "Fill",
       "shape=[] value=9007199254740993 dtype=int64",
       {"int64:9007199254740993"}},
      {"complex", "OnesLike", "x=complex64:[2+3j]", {"complex64:[1]"}},
      {"float16", "OnesLike", "x=float16:[2,3]", {"float16:[1,1]"}},
      {"NaN", "ZerosLike", "x=[NaN,1]", {"[0,0]"}},
      {"matrix", "Diag", "x=[[1,2]]", {"float32[1,2,1,2]:[1,0,0,2]"}},
      {"a uint64 keeps its digits",
       "Fill",
       R"(shape=[1] value="18446744073709551613" dtype=uint64)",
       {"uint64:[18446744073709551613]"}},
      {"step 1 counts down", "Range", "start=2 stop=-1", {"[2,1,0]"}},
      {"other steps do not", "Range", "start=2 stop=-1 step=0.5", {"float32[0]:[]"}},
      {"negative step", "Range", "start=5 stop=0 step=-2 dtype=int32", {"int32:[5,3,1]"}},
      {"exact int64",
       "Range",
       "start=9007199254740993 stop=9007199254740995 dtype=int64",
       {"int64:[9007199254740993,9007199254740994]"}},
      {"both ends", "LinSpace", "start=1 stop=0 num=5", {"[1,0.75,0.5,0.25,0]"}},
      {"one number", "LinSpace", "start=3 stop=9 num=1", {"[3]"}},
  });
}

TEST(LayoutTest, LongSequencesDoNotDrift) {
  const Tensor range = Tester().Call("Range", "start=0 stop=1000 step=0.01");
  ASSERT_EQ(range.num_elements(), 100000);
  EXPECT_EQ(range.values<float>().back(), 999.99F);
  const Tensor spaced = Tester().Call("LinSpace", "start=0 stop=1 num=100001");
  EXPECT_EQ(spaced.values<float>()[75000], 0.75F);
  EXPECT_EQ(spaced.values<float>().back(), 1);
}

TEST(LayoutTest, RefusesBadArguments) {
  constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;
  Tester().ExpectErrors({
      {"wrong count", "Reshape", "x=[1,2,3] shape=[2,-1]", "must hold the 3 elements"},
      {"two unknowns", "Reshape", "x=[1] shape=[-1,-1]", "more than once"},
      {"unknown beside 0", "Reshape", "x=float32[0]:[] shape=[-1,0]", "both -1 and 0"},
      {"empty but huge", "Reshape", "x=float32[0]:[] shape=[0,4611686018427387904]", "overflows"},
      {"axis", "ExpandDims", "input=[1] dim=2", "dim"},
      {"no match", "BroadcastArgs", "s0=int32:[2] s1=int32:[3]", "sizes 2 and 3"},
      {"past the end", "Slice", "x=[1,2] begin=1 size=9223372036854775807", "passes the end"},
      {"negative begin", "Slice", "x=[1,2] begin=-1", "begin"},
      {"too many", "Slice", "x=[1,2] begin=[0,0]", "one entry per axis"},
      {"stride 0", "StridedSlice", "x=[1] begin=[0] end=[1] strides=[0]", "must not be 0"},
      {"lengths", "StridedSlice", "x=[1] begin=[0] end=[]", "one length"},
      {"too many", "StridedSlice", "x=[1] begin=[0,0] end=[1,1]", "from 2 axes"},
      {"two ellipses", "StridedSlice", "x=[1] begin=[0,0] end=[1,1] ellipsisMask=3", "one bit"},
      {"index", "StridedSlice", "x=[1] begin=[1] end=[2] shrinkAxisMask=1", "in [-1, 1)"},
      {"repeated axis", "Transpose", "x=[[1]] perm=[0,0]", "0 twice"},
      {"short perm", "Transpose", "x=[[1]] perm=[0]", "one entry per axis"},
      {"axis", "Reverse", "x=[1] dims=[1]", "dims"},
      {"rank", "FlipLeftRight", "image=[[1]]", "image"},
      {"negative", "Tile", "x=[1] reps=[-1]", "reps"},
      {"overflow", "Tile", "x=[1,2] reps=[9223372036854775807]", "overflows"},
      {"beyond the budget", "Tile", "x=[1,2] reps=[1000000000000]", "", kExhausted},
      {"overflow", "PadV2", "x=[1] paddings=[[9223372036854775807,9]]", "overflows"},
      {"negative", "PadV2", "x=[1] paddings=[[-1,0]]", "paddings"},
      {"too wide", "MirrorPad", "x=[1,2] paddings=[[2,0]] mode=reflect", "at most 1"},
      {"uneven", "SpaceToBatchND", "x=[[1,2,3]] blockShape=[2] paddings=[[0,0]]", "must divide"},
      {"rank", "SpaceToBatchND", "x=[1] blockShape=[1] paddings=[[0,0]]", "at least 2 axes"},
      {"pairs", "BatchToSpaceND", "x=[[1]] blockShape=[1] crops=[]", "one pair per entry"},
      {"uneven", "BatchToSpaceND", "x=[[1]] blockShape=[2] crops=[[0,0]]", "must divide"},
      {"crop", "BatchToSpaceND", "x=[[1]] blockShape=[1] crops=[[1,1]]", "at most 1"},
      {"huge block", "DepthToSpace", "x=[[[[1]]]] blockSize=4294967296", "must divide"},
      {"shapes", "Concat", "0=[[1]] 1=[[1,2]]", "input 1"},
      {"ranks", "Concat", "0=[[1]] 1=[1] axis=1", "input 1"},
      {"scalars", "Concat", "0=1 1=2", "axis"},
      {"dtypes", "Pack", "0=1 1=true", "dtype and shape"},
      {"too many outputs", "Unpack", "value=float32[100000,0]:[]", "65536 outputs"},
      {"too many outputs", "SplitV", "x=float32[0]:[] numOrSizeSplits=100000", "65536 parts"},
      {"no parts", "SplitV", "x=[1] numOrSizeSplits=0", "got 0"},
      {"uneven", "SplitV", "x=[1,2,3] numOrSizeSplits=2", "must divide"},
      {"sum", "SplitV", "x=[1,2,3] numOrSizeSplits=[4,-1]", "add up to"},
      {"overflow", "Diag", "x=float32[0,1000000000000]:[]", "overflows"},
      {"step 0", "Range", "start=0 stop=1 step=0", "step must not be 0"},
      {"NaN", "Range", "start=0 stop=NaN", "stop must be finite"},
      {"endless", "Range", "start=0 stop=1e300", "overflows"},
      {"strings", "Range", "start=0 stop=1 dtype=string", "dtype"},
      {"no numbers", "LinSpace", "start=0 stop=1 num=0", "num"},
  });
}

TEST(LayoutTest, SharesTheBufferIfNothingMoves) {
  const Tensor x = Literal("[[1,2,3]]");
  const std::pair<const char*, const char*> calls[] = {
      {"Identity", ""},     {"Reshape", "shape=[3]"}, {"Transpose", ""},
      {"Slice", "begin=0"}, {"Tile", "reps=[1,1]"},   {"PadV2", "paddings=[[0,0],[0,0]]"},
  };
  for (const auto& [kernel, attrs] : calls) {
    EXPECT_EQ(Tester().Call(kernel, attrs, {{"x", x}}).data(), x.data()) << kernel;
  }
}

TEST(LayoutTest, LargeCopiesPutEveryElementInItsPlace) {
  constexpr int64_t kRows = 301;
  constexpr int64_t kColumns = 517;
  const auto mirror = [](int64_t i, int64_t size) {
    return i < 0 ? -i : std::min(i, 2 * (size - 1) - i);
  };
  const struct {
    const char* kernel;
    const char* attrs;
    std::function<int64_t(int64_t, int64_t)> source;
  } cases[] = {
      {"Transpose", "", [](int64_t i, int64_t j) { return j * kColumns + i; }},
      {"Reverse", "dims=1", [](int64_t i, int64_t j) { return (i + 1) * kColumns - 1 - j; }},
      {"Tile", "reps=[2,2]",
       [](int64_t i, int64_t j) { return i % kRows * kColumns + j % kColumns; }},
      {"MirrorPad", "paddings=[[40,7],[3,200]] mode=reflect",
       [&](int64_t i, int64_t j) {
         return mirror(i - 40, kRows) * kColumns + mirror(j - 3, kColumns);
       }},
  };
  for (DType dtype : {DType::kUint8, DType::kFloat16, DType::kFloat32, DType::kInt64}) {
    const Tensor x = RandomTensor({dtype, {kRows, kColumns}}, 1, 0, 250);
    const int64_t bytes = ElementBytes(dtype);
    for (const auto& c : cases) {
      const Tensor y = Tester().Call(c.kernel, c.attrs, {{"x", x}});
      const int64_t width = y.dim(1);
      int64_t wrong = 0;
      for (int64_t i = 0; i < y.num_elements(); ++i) {
        const std::byte* expected = x.data() + c.source(i / width, i % width) * bytes;
        if (std::memcmp(y.data() + i * bytes, expected, bytes) != 0) ++wrong;
      }
      EXPECT_EQ(wrong, 0) << c.kernel << " of " << DTypeName(dtype);
    }
  }
}

TEST(LayoutTest, LargeSplitsAgreeWithSlicesAndConcatUndoesThem) {
  for (const auto& [shape, sizes] : {std::pair<Shape, Dims>{{3, 70001}, {1, 30000, 0, 40000}},
                                     {{50001, 5}, {1, 3, 1}},
                                     {{37, 5000}, Dims(2500, 2)}}) {
    SCOPED_TRACE(shape.ToString());
    const Tensor x = RandomTensor({DType::kFloat32, shape}, 2);
    std::string list;
    for (int64_t size : sizes) list += (list.empty() ? "" : ",") + std::to_string(size);
    const Tensors parts =
        ValueOf(Tester().TryCall("SplitV", "axis=1 numOrSizeSplits=[" + list + "]", {{"x", x}}));
    NamedTensors inputs;
    for (const Tensor& part : parts) inputs.emplace_back(std::to_string(inputs.size()), part);
    const std::string second = absl::StrFormat("begin=[0,%d] size=[-1,%d]", sizes[0], sizes[1]);
    EXPECT_TRUE(TensorsMatch(parts[1], Tester().Call("Slice", second, {{"x", x}})));
    EXPECT_TRUE(TensorsMatch(Tester().Call("Concat", "axis=1", inputs), x));
  }
}

}  // namespace
}  // namespace tensord::testing
