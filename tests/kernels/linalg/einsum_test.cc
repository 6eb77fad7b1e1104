#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "gtest/gtest.h"
#include "kernels/families.h"
#include "tests/support/kernel_testing.h"

namespace tensord {
namespace {

constexpr std::string_view kEinsum = "Einsum";

const testing::KernelTester& Tester() {
  static const testing::KernelTester tester(LinalgKernels());
  return tester;
}

TEST(EinsumTest, Computes) {
  Tester().ExpectResults({
      {"scalars", kEinsum, "0=2 1=3 equation=,->", {"6"}},
      {"sum", kEinsum, "0=[[1,2],[3,4]] equation=ij->", {"10"}},
      {"transpose", kEinsum, "0=[[1,2],[3,4]] equation=ij->ji", {"[[1,3],[2,4]]"}},
      {"diagonal", kEinsum, "0=[[1,2],[3,4]] equation=ii->i", {"[1,4]"}},
      {"trace", kEinsum, "0=int64:[[1,2],[3,4]] equation=ii->", {"int64:5"}},
      {"outer product",
       kEinsum,
       "0=int32:[1,2] 1=int32:[3,4] equation=i,j->ji",
       {"int32:[[3,6],[4,8]]"}},
      {"sum of nothing", kEinsum, "0=float32[2,0]:[] equation=ij->i", {"[0,0]"}},
      {"product over nothing",
       kEinsum,
       "0=float32[2,0]:[] 1=float32[0]:[] equation=ij,j->i",
       {"[0,0]"}},
      {"long sum", kEinsum, "0=float32[20000000]:1 equation=i->", {"20000000"}},
  });
}

TEST(EinsumTest, RejectsBadEquations) {
  Tester().ExpectErrors({
      {"no arrow", kEinsum, "0=[1] equation=i", "exactly one \"->\""},
      {"two arrows", kEinsum, "0=[1] equation=i->i->i", "exactly one \"->\""},
      {"too few inputs", kEinsum, "0=[1] equation=i,i->", "needs 2 inputs, got 1"},
      {"three inputs", kEinsum, "0=1 1=1 2=1 equation=,,->", "one or two inputs, got 3"},
      {"ellipsis", kEinsum, "0=[1] equation=...i->i", "letters and digits only, got \".\""},
      {"rank", kEinsum, "0=[1] equation=ij->i", "an axis for each label of \"ij\""},
      {"sizes", kEinsum, "0=[1] 1=[1,2] equation=i,i->", "label i has size 1"},
      {"unknown output", kEinsum, "0=[1] equation=i->j", "label j of equation \"i->j\" is in no"},
      {"repeated output", kEinsum, "0=[1] equation=i->ii", "is repeated"},
  });
}

TEST(EinsumTest, MatchesASumOverAllLabels) {
  constexpr std::string_view kLabels = "bijkl";
  const Shape sizes = {2, 5, 7, 3, 11};
  const std::array<std::string, 3> cases[] = {
      {"bij", "jbk", "jb"},   {"bij", "bjk", "bik"}, {"bji", "bkj", "bik"},
      {"lijb", "kjl", "kbi"}, {"bi", "bi", "b"},     {"bij", "ibj", "jib"},
      {"iij", "jkk", "ki"},   {"ij", "kl", ""},      {"bijl", "", "lb"},
  };
  const auto shape_of = [&](const std::string& labels) {
    Dims dims;
    for (const char label : labels)
      dims.push_back(sizes.dim(static_cast<int>(kLabels.find(label))));
    return Shape(dims);
  };
  const auto offset_of = [&](const std::string& labels, int64_t index) {
    int64_t offset = 0;
    for (const char label : labels) {
      const int axis = static_cast<int>(kLabels.find(label));
      offset = offset * sizes.dim(axis) + index / sizes.Strides()[axis] % sizes.dim(axis);
    }
    return offset;
  };
  for (const auto& [left, right, result] : cases) {
    const std::string arguments = "equation=" + left + "," + right + "->" + result;
    SCOPED_TRACE(arguments);
    const Tensor a = testing::RandomTensor({DType::kInt32, shape_of(left)}, 1, -9, 9);
    const Tensor b = testing::RandomTensor({DType::kInt32, shape_of(right)}, 2, 1, 9);
    Tensor expected = testing::Literal("int32" + shape_of(result).ToString() + ":0");
    std::string unused(kLabels);
    std::erase_if(unused, [both = left + right](char c) { return both.find(c) != both.npos; });
    for (int64_t i = 0; i < sizes.num_elements(); ++i) {
      if (offset_of(unused, i) != 0) continue;
      expected.mutable_data<int32_t>()[offset_of(result, i)] +=
          a.data<int32_t>()[offset_of(left, i)] * b.data<int32_t>()[offset_of(right, i)];
    }
    EXPECT_TRUE(
        testing::TensorsMatch(Tester().Call(kEinsum, arguments, {{"0", a}, {"1", b}}), expected));
  }
}

}  // namespace
}  // namespace tensord
