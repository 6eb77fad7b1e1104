#include "kernels/core/literal.h"

#include <gtest/gtest.h>

#include <utility>

#include "tests/support/tensor_testing.h"

namespace tensord::testing {
namespace {

TEST(Literal, ReadsWhatPeopleType) {
  for (const auto& [text, expected] : {
           std::pair("2", "float32[]:[2]"),
           std::pair(" [ [1, 2],\r\n[3, 4] ] ", "float32[2,2]:[1,2,3,4]"),
           std::pair("[nan,-INF,-0]", "float32[3]:[NaN,-Infinity,-0]"),
           std::pair("[true,false]", "bool[2]:[true,false]"),
           std::pair("int64:9007199254740993", "int64[]:[9007199254740993]"),
           std::pair("int8[1,2]:7", "int8[1,2]:[7,7]"),
           std::pair("[[],[]]", "float32[2,0]:[]"),
       }) {
    EXPECT_EQ(FormatTensor(Literal(text)), expected);
  }
}

TEST(Literal, TheTextsOwnDTypeComesFirst) {
  EXPECT_EQ(FormatTensor(ValueOf(ParseTensor("[1,2]", DType::kInt8, Shape{2, 1}))),
            "int8[2,1]:[1,2]");
  EXPECT_EQ(ValueOf(ParseTensor("int32:1", DType::kInt8)).dtype(), DType::kInt32);
}

TEST(Literal, NamesTheCause) {
  for (const auto& [text, cause] : {
           std::pair("[[1],[2,3]]", "ragged"),
           std::pair("[1,2", "expected"),
           std::pair("uint8:256", "uint8 can hold"),
           std::pair("int32:1.5", "int32 can hold"),
           std::pair("float32[3]:[1,2]", "do not fit"),
           std::pair("flaot32:1", "float32"),
       }) {
    EXPECT_TRUE(IsError(ParseTensor(text).status(), absl::StatusCode::kInvalidArgument, cause));
  }
}

TEST(Literal, LosesNoDigit) {
  for (const DType dtype : {DType::kFloat16, DType::kFloat32, DType::kFloat64, DType::kInt64,
                            DType::kComplex64, DType::kString}) {
    const Tensor x = RandomTensor({dtype, {20, 5}}, 1, -1e4, 1e4);
    EXPECT_TRUE(TensorsMatch(Literal(FormatTensor(x)), x));
  }
}

}  // namespace
}  // namespace tensord::testing
