// What the elementwise kernels give and refuse, against values that were worked out elsewhere.

#include <string>
#include <vector>

#include "tests/kernels/elementwise/elementwise_testing.h"

namespace tensord::testing {
namespace {

void ExpectOnEveryTarget(const std::vector<ResultCase>& cases) {
  ForEachSimdTarget([&] { Elementwise().ExpectResults(cases); });
}

TEST(ElementwiseTest, KnownValues) {
  ExpectOnEveryTarget({
      {"either side of zero", "Acos", "x=[-0.5,0.75]", {"[2.094395,0.7227342]"}, 1e-6},
      {"either side of zero", "Asin", "x=[-0.5,0.75]", {"[-0.5235988,0.8480621]"}, 1e-6},
      {"either side of zero", "Asinh", "x=[-0.5,0.75]", {"[-0.4812118,0.6931472]"}, 1e-6},
      {"either side of zero", "Atan", "x=[-0.5,0.75]", {"[-0.4636476,0.6435011]"}, 1e-6},
      {"either side of zero", "Atanh", "x=[-0.5,0.75]", {"[-0.5493061,0.9729551]"}, 1e-6},
      {"either side of zero", "Cos", "x=[-0.5,0.75]", {"[0.8775826,0.7316889]"}, 1e-6},
      {"either side of zero", "Cosh", "x=[-0.5,0.75]", {"[1.127626,1.294683]"}, 1e-6},
      {"either side of zero", "Elu", "x=[-0.5,0.75]", {"[-0.3934693,0.75]"}, 1e-6},
      {"either side of zero", "Erf", "x=[-0.5,0.75]", {"[-0.5204999,0.7111556]"}, 1e-6},
      {"either side of zero", "Exp", "x=[-0.5,0.75]", {"[0.6065307,2.117]"}, 1e-6},
      {"either side of zero", "Expm1", "x=[-0.5,0.75]", {"[-0.3934693,1.117]"}, 1e-6},
      {"either side of zero", "Log1p", "x=[-0.5,0.75]", {"[-0.6931472,0.5596158]"}, 1e-6},
      {"either side of zero", "Selu", "x=[-0.5,0.75]", {"[-0.6917582,0.7880257]"}, 1e-6},
      {"either side of zero", "Sigmoid", "x=[-0.5,0.75]", {"[0.3775407,0.6791787]"}, 1e-6},
      {"either side of zero", "Sin", "x=[-0.5,0.75]", {"[-0.4794255,0.6816388]"}, 1e-6},
      {"either side of zero", "Sinh", "x=[-0.5,0.75]", {"[-0.5210953,0.8223167]"}, 1e-6},
      {"either side of zero", "Softplus", "x=[-0.5,0.75]", {"[0.474077,1.136871]"}, 1e-6},
      {"either side of zero", "Tan", "x=[-0.5,0.75]", {"[-0.5463025,0.9315965]"}, 1e-6},
      {"either side of zero", "Tanh", "x=[-0.5,0.75]", {"[-0.4621172,0.635149]"}, 1e-6},
      {"from 1 up", "Acosh", "x=[1,2,0.5]", {"[0,1.316958,NaN]"}, 1e-6},
      {"quadrants", "Atan2", "a=[1,1,-1] b=[1,-1,0]", {"[0.7853982,2.356194,-1.570796]"}, 1e-6},
      {"positive", "Log", "x=[1,10]", {"[0,2.302585]"}, 1e-6},
      {"roots", "Sqrt", "x=[9,-0.0,-1]", {"[3,-0.0,NaN]"}},
      {"roots", "Rsqrt", "x=[4,0,inf]", {"[0.5,inf,0]"}},
      {"signs", "Reciprocal", "x=[4,-0.0]", {"[0.25,-inf]"}},
      {"signs", "Abs", "x=[-2,-0.0,3]", {"[2,0,3]"}},
      {"signs", "Neg", "x=[2,0]", {"[-2,-0.0]"}},
      {"down", "Floor", "x=[-1.5,1.5]", {"[-2,1]"}},
      {"up", "Ceil", "x=[-1.5,-0.5,1.5]", {"[-1,-0.0,2]"}},
      {"squares", "Square", "x=[-3,0.5]", {"[9,0.25]"}},
      {"squares", "SquaredDifference", "a=[1,5] b=3", {"[4,4]"}},
      {"both ends", "Relu6", "x=[-1,3,7,NaN]", {"[0,3,6,NaN]"}},
      {"default slope", "LeakyRelu", "x=[-5,5]", {"[-1,5]"}},
      {"given slope", "LeakyRelu", "x=int32:[-4,5] alpha=0.5", {"[-2,5]"}},
      {"slope per column", "Prelu", "x=[[-1,2],[3,-4]] alpha=[0.5,0.25]", {"[[-0.5,2],[3,-1]]"}},
      {"default alpha", "Step", "x=[-1,0,2,NaN]", {"[0,0,1,NaN]"}},
      {"alpha saturates", "Step", "x=uint32:[0,7] alpha=-1", {"uint32:[0,1]"}},
      {"given alpha", "Step", "x=int32:[-1,0,2] alpha=-3", {"int32:[-3,-3,1]"}},
      {"both branches", "EluGrad", "dy=[4,2] y=[-0.5,3]", {"[2,2]"}},
      {"both ends",
       "ClipByValue",
       "x=[-2,0.5,3,NaN] clipValueMin=-1 clipValueMax=1",
       {"[-1,0.5,1,NaN]"}},
      {"bits", "BitwiseAnd", "a=int32:[12,10,-1] b=int32:6", {"int32:[4,2,6]"}},
      {"table",
       "LogicalAnd",
       "a=[[true],[false]] b=[true,false]",
       {"[[true,false],[false,false]]"}},
      {"table", "LogicalOr", "a=[[true],[false]] b=[true,false]", {"[[true,true],[true,false]]"}},
      {"table", "LogicalNot", "x=[true,false]", {"[false,true]"}},
      {"three terms", "AddN", "0=[1,2] 1=[3,4] 2=[5,6]", {"[9,12]"}},
      {"one term", "AddN", "0=int32:[1,2]", {"int32:[1,2]"}},
      {"a mask along the last axis",
       "Select",
       "condition=[true,false] t=[[1,2],[3,4]] e=[[5,6],[7,8]]",
       {"[[1,6],[3,8]]"}},
      {"exact powers",
       "Pow",
       "a=[3,10,2,-2,9,7] b=[15,10,-3,3,0.5,2]",
       {"[14348907,1e10,0.125,-8,3,49]"}},
  });
}

TEST(ElementwiseTest, SpecialValues) {
  ExpectOnEveryTarget({
      {"NaN stays and -0 is +0", "Relu", "x=[NaN,-0.0,-inf,1e-45]", {"[NaN,0,0,1e-45]"}},
      {"NaN and zeros in either order",
       "Minimum",
       "a=[NaN,1,0,-0.0,1] b=[1,NaN,-0.0,0,2]",
       {"[NaN,NaN,-0.0,-0.0,1]"}},
      {"NaN and zeros in either order",
       "Maximum",
       "a=[NaN,1,0,-0.0,1] b=[1,NaN,-0.0,0,2]",
       {"[NaN,NaN,0,0,2]"}},
      {"outside its domain",
       "Log",
       "x=[0,-0.0,-1,inf,NaN,1e-45]",
       {"[-inf,-inf,NaN,inf,NaN,-103.27893]"},
       1e-6},
      {"below, at, above and NaN", "Equal", "a=[1,2,3,NaN] b=2", {"[false,true,false,false]"}},
      {"below, at, above and NaN", "NotEqual", "a=[1,2,3,NaN] b=2", {"[true,false,true,true]"}},
      {"below, at, above and NaN", "Less", "a=[1,2,3,NaN] b=2", {"[true,false,false,false]"}},
      {"below, at, above and NaN", "LessEqual", "a=[1,2,3,NaN] b=2", {"[true,true,false,false]"}},
      {"below, at, above and NaN", "Greater", "a=[1,2,3,NaN] b=2", {"[false,false,true,false]"}},
      {"below, at, above and NaN",
       "GreaterEqual",
       "a=[1,2,3,NaN] b=2",
       {"[false,true,true,false]"}},
      {"each class", "IsNan", "x=[1,-inf,NaN]", {"[false,false,true]"}},
      {"each class", "IsInf", "x=[1,-inf,NaN]", {"[false,true,false]"}},
      {"each class", "IsFinite", "x=[1,-inf,NaN]", {"[true,false,false]"}},
      {"NaN is 0", "Sign", "x=[NaN,-3,0,2]", {"[0,-1,0,1]"}},
      {"halves go to even", "Round", "x=[0.5,1.5,2.5,-0.5,0.49999997]", {"[0,2,2,-0.0,0]"}},
      {"1 and 0 outweigh NaN", "Pow", "a=[1,NaN,-1,0] b=[NaN,0,0.5,-1]", {"[1,1,NaN,inf]"}},
      {"tiny and huge", "Erf", "x=[1e-8,inf,-10]", {"[1.1283792e-8,1,-1]"}, 3.6e-15},
      {"saturates", "Tanh", "x=[inf,-30]", {"[1,-1]"}},
      {"saturates", "Sigmoid", "x=[inf,-inf,-200]", {"[1,0,0]"}},
      {"floats stay floats", "FloorDiv", "a=[1e10,1,-7,1] b=[1,0,2,0.1]", {"[1e10,inf,-4,9]"}},
      {"the divisor's sign", "Mod", "a=[5,-5,5,-6,1] b=[3,3,-3,3,0]", {"[2,1,-1,0,NaN]"}},
      {"subnormals are kept", "Multiply", "a=1e-38 b=0.0009765625", {"9.766e-42"}},
  });
}

TEST(ElementwiseTest, Integers) {
  ExpectOnEveryTarget({
      {"wraps", "Multiply", "a=int32:2147483647 b=int32:2147483647", {"int32:1"}},
      {"wraps", "Pow", "a=int32:3 b=int32:40", {"int32:689956897"}},
      {"every digit", "Abs", "x=int32:[-16777217,-2147483648]", {"int32:[16777217,-2147483648]"}},
      {"every digit of int64",
       "Add",
       "a=int64:9007199254740993 b=int64:2",
       {"int64:9007199254740995"}},
      {"narrow ones wrap", "Add", "a=int8:127 b=int8:1", {"int8:-128"}},
      {"unsigned ones wrap", "Sub", "a=uint8:0 b=uint8:1", {"uint8:255"}},
      {"rounds down and does not trap",
       "FloorDiv",
       "a=int32:[-7,7,-2147483648] b=int32:[2,-2,-1]",
       {"int32:[-4,-4,-2147483648]"}},
      {"int64 does not trap",
       "FloorDiv",
       "a=int64:-9223372036854775808 b=int64:-1",
       {"int64:-9223372036854775808"}},
      {"the divisor's sign",
       "Mod",
       "a=int32:[-5,5,-2147483648] b=int32:[3,-3,-1]",
       {"int32:[1,-1,0]"}},
      {"negative exponents",
       "Pow",
       "a=int32:[2,1,-1,-1,0] b=int32:[-1,-5,-3,-2,-1]",
       {"int32:[0,1,-1,1,0]"}},
      {"already whole", "Round", "x=int64:9007199254740993", {"int64:9007199254740993"}},
      {"bounds beyond the type",
       "ClipByValue",
       "x=int8:[-100,100] clipValueMin=-1000 clipValueMax=1000",
       {"int8:[-100,100]"}},
      {"exact int64 bounds",
       "ClipByValue",
       "x=int64:0 clipValueMin=9007199254740993 clipValueMax=inf",
       {"int64:9007199254740993"}},
      {"truncates and saturates",
       "Cast",
       "x=[-1.9,1.9,3e9,-inf,NaN] dtype=int32",
       {"int32:[-1,1,2147483647,-2147483648,0]"}},
      {"saturates narrow types", "Cast", "x=[-1,300] dtype=uint8", {"uint8:[0,255]"}},
      {"to bool", "Cast", "x=[0,-0.0,0.1,NaN] dtype=bool", {"[false,false,true,true]"}},
  });
}

TEST(ElementwiseTest, Types) {
  ExpectOnEveryTarget({
      {"on bools is or", "Add", "a=[true,true,false] b=[true,false,false]", {"[true,true,false]"}},
      {"on bools is or",
       "Maximum",
       "a=[true,true,false] b=[true,false,false]",
       {"[true,true,false]"}},
      {"on bools is and",
       "Multiply",
       "a=[true,true,false] b=[true,false,false]",
       {"[true,false,false]"}},
      {"on bools is and",
       "Minimum",
       "a=[true,true,false] b=[true,false,false]",
       {"[true,false,false]"}},
      {"on bools gives int32",
       "Sub",
       "a=[true,true,false] b=[true,false,false]",
       {"int32:[0,1,0]"}},
      {"on bools", "Greater", "a=[true,true,false] b=[true,false,false]", {"[false,true,false]"}},
      {"on bools is or", "AddN", "0=[true,false] 1=[true,false]", {"[true,false]"}},
      {"int8 with uint8", "Add", "a=int8:100 b=uint8:200", {"int16:300"}},
      {"bool with an integer", "Add", "a=true b=int8:1", {"int8:2"}},
      {"integer with float32", "Add", "a=int64:1 b=0.5", {"1.5"}},
      {"integer with float16", "Add", "a=int8:1 b=float16:0.5", {"1.5"}},
      {"the two 16-bit floats", "Add", "a=float16:1 b=bfloat16:2", {"3"}},
      {"float16 is stored back", "Add", "a=float16:2048 b=float16:1", {"float16:2048"}},
      {"float64", "Add", "a=1 b=float64:1e-12", {"float64:1.000000000001"}},
      {"real with complex", "Add", "a=1 b=complex64:1+2j", {"complex64:2+2j"}},
      {"int32 gives float32", "RealDiv", "a=int32:1 b=int32:2", {"0.5"}},
      {"int64 gives float64", "Sqrt", "x=int64:4", {"float64:2"}},
      {"bool gives float32", "Exp", "x=false", {"1"}},
      {"bfloat16 stays", "Sqrt", "x=bfloat16:4", {"bfloat16:2"}},
      {"promotes its branches", "Select", "condition=[true,false] t=int32:1 e=0.5", {"[1,0.5]"}},
      {"strings", "Select", R"(condition=[true,false] t="a" e=["b","c"])", {R"(["a","c"])"}},
      {"strings", "Less", R"(a=["a","ab","é"] b="b")", {"[true,true,false]"}},
      {"strings stay", "Cast", R"(x=["a"] dtype=string)", {R"(["a"])"}},
      {"product", "Multiply", "a=complex64:1+2j b=complex64:3+4j", {"complex64:-5+10j"}},
      {"difference", "Sub", "a=complex64:1+2j b=complex64:3+5j", {"complex64:-2-3j"}},
      {"from parts", "Complex", "real=[1,2] imag=[3,4]", {"complex64:[1+3j,2+4j]"}},
      {"part", "Real", "input=complex64:[1+2j]", {"[1]"}},
      {"part", "Imag", "input=complex64:[1+2j]", {"[2]"}},
      {"no overflow on the way", "ComplexAbs", "x=complex64:[3+4j,3e30+4e30j]", {"[5,5e30]"}, 1e-6},
      {"empty, with a huge axis",
       "Add",
       "a=float32[0,1000000000000]:[] b=1",
       {"float32[0,1000000000000]:[]"}},
      {"no division takes place", "FloorDiv", "a=int32[0]:[] b=int32:0", {"int32[0]:[]"}},
  });
}

TEST(ElementwiseTest, StringsCompareAsBytes) {
  const auto string = [](StringElement text) {
    return ValueOf(Tensor::Copy<StringElement>({}, {&text, 1}));
  };
  const NamedTensors inputs = {{"a", string("\xFF")}, {"b", string("\xFE")}};
  EXPECT_TRUE(TensorsMatch(Elementwise().Call("Equal", "", inputs), Literal("false")));
  EXPECT_TRUE(TensorsMatch(Elementwise().Call("Greater", "", inputs), Literal("true")));
}

TEST(ElementwiseTest, EveryExampleRuns) {
  for (const Kernel& kernel : Elementwise().registry().kernels()) {
    EXPECT_TRUE(IsOk(Elementwise().TryCall(kernel.name, kernel.example).status())) << kernel.name;
  }
}

TEST(ElementwiseTest, RefusesBadInput) {
  Elementwise().ExpectErrors({
      {"shapes", "Add", "a=[1,2] b=[1,2,3]", "a and b: "},
      {"three shapes", "Select", "condition=[true] t=[1,2] e=[1,2,3]", "condition, t and e: "},
      {"terms of two shapes", "AddN", "0=[1,2] 1=[1]", "input 0 is [2] and input 1 is [1]"},
      {"division by zero", "FloorDiv", "a=int32:5 b=int32:0", "division by zero"},
      {"one zero among narrow divisors", "Mod", "a=int8:5 b=int8:[1,0,2]", "division by zero"},
      {"false as a divisor", "Mod", "a=true b=false", "division by zero"},
      {"complex with 64 bits", "Add", "a=complex64:1 b=float64:1", "complex64"},
      {"a string with a number", "Equal", R"(a="x" b=1)", "string"},
      {"a string in arithmetic", "Log", R"(x="x")", "float32"},
      {"complex has no order", "Less", "a=complex64:1 b=1", "complex64"},
      {"floats have no bits", "BitwiseAnd", "a=1 b=1", "int32"},
      {"logic takes bools", "LogicalAnd", "a=1 b=true", "bool"},
      {"a condition is a bool", "Select", "condition=1 t=1 e=1", "bool"},
      {"parts of 64 bits", "Complex", "real=float64:1 imag=1", "float32"},
      {"crossed bounds", "ClipByValue", "x=1 clipValueMin=2 clipValueMax=1",
       "clipValueMin must be at most clipValueMax, got 2 and 1"},
      {"a NaN bound", "ClipByValue", "x=1 clipValueMin=NaN clipValueMax=1", "must be at most"},
      {"a number to a string", "Cast", "x=1 dtype=string", "strings and numbers do not convert"},
      {"a result that overflows", "Add",
       "a=float32[0,1000000000000,1]:[] b=float32[0,1,1000000000000]:[]", "overflows"},
      {"a result beyond the budget", "Add", "a=float32[100000,1]:0 b=float32[100000]:0", "",
       absl::StatusCode::kResourceExhausted},
  });
}

}  // namespace
}  // namespace tensord::testing
