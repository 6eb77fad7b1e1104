// Each rule where it must fire, and where it must not. Rewritten() compares the results too.

#include <gmock/gmock.h>

#include "tests/server/engine/engine_testing.h"

namespace tensord::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

#define Y(...)                              \
  [&](const Values& in) {                   \
    [[maybe_unused]] const Value x = in[0]; \
    return Values{__VA_ARGS__};             \
  }

using RulesTest = EngineTest;

const std::vector<Parameter> kRows = {Floats({-1, 8})};
const std::vector<Parameter> kImage = {Floats({-1, 6, 6, 4})};
const std::vector<Parameter> kPlanes = {Floats({-1, 4, 6, 6})};

Value Linear(Value x) { return Op("BatchMatMul", {x, Weights(x, {8, 8})}); }
Value Conv(Value x, const char* pad = "same", const char* format = "NHWC") {
  return Op("Conv2D", {x, Weights(x, {3, 3, 4, 4})},
            {{"strides", 1}, {"pad", pad}, {"dataFormat", format}});
}
Value PlanarConv(Value x) { return Conv(x, "same", "NCHW"); }
Value Mean(Value x, int axis = -1) { return Op("Mean", {x}, {{"axis", axis}, {"keepDims", true}}); }
Value Pad(Value x, const Dims& amounts, double with = 0) {
  return Op("PadV2", {x}, {{"paddings", amounts}, {"constantValue", with}});
}

TEST_F(RulesTest, DropsWhatChangesNothing) {
  EXPECT_EQ(
      Rewritten(kRows,
                Y(Op("Neg", {Op("Tile", {Op("Identity", {x * 1})}, {{"reps", Dims{1, 1}}})}))),
      "Neg");
  EXPECT_EQ(Rewritten(kRows, Y(x * Given(x, "[[[1]]]"))), "Multiply");
  EXPECT_EQ(Rewritten(kRows, Y(Op("Tile", {x}, {{"reps", Dims{1, 2}}}))), "Tile");
}

TEST_F(RulesTest, ComposesTransposesAndReshapes) {
  EXPECT_EQ(Rewritten(kImage, Y(Transpose(Transpose(x, {0, 3, 1, 2}), {0, 2, 3, 1}))), "");
  EXPECT_EQ(Rewritten(kImage, Y(Transpose(Transpose(x, {0, 3, 1, 2}), {0, 3, 1, 2}))), "Transpose");
  EXPECT_EQ(Rewritten(kImage, Y(Reshape(Reshape(x, {-1, 3}), {-1, 4}))), "");
  EXPECT_EQ(Rewritten(kImage, Y(Reshape(Transpose(Reshape(x, {-1, 3}), {1, 0}), {-1}))),
            "Transpose");
}

TEST_F(RulesTest, ProductsReadTransposedOperands) {
  EXPECT_EQ(Rewritten(kRows, Y(Op("BatchMatMul", {Transpose(x, {1, 0}), x}))), "_FusedMatMul");
  EXPECT_EQ(Rewritten(kRows, Y(Op("BatchMatMul", {x, Transpose(x, {1, 0})}))), "_FusedMatMul");
  EXPECT_EQ(Rewritten(kImage, Y(Op("BatchMatMul", {x, Transpose(x, {0, 2, 3, 1})}))),
            "Transpose _FusedMatMul");
}

TEST_F(RulesTest, ProductsOfDequantizedBytes) {
  const std::vector<Parameter> bytes = {
      {"x", DType::kUint8, std::vector<Axis>{{-1, "1"}, {8, ""}}}};
  const auto product = [](Value x, const char* zero, const Dims& scales) {
    const Value weights =
        Cast(Weights(x, {8, 1000}, DType::kInt8), DType::kFloat32) * Weights(x, scales);
    return Op("BatchMatMul", {(Cast(x, DType::kFloat32) - Given(x, zero)) * 0.0078125, weights});
  };
  EXPECT_EQ(Rewritten(bytes, Y(Op("Relu", {product(x, "3", {1000}) + Weights(x, {1000})}))),
            "packed:MatMulInteger");
  EXPECT_EQ(Rewritten(bytes, Y(Cast(Op("Round", {product(x, "3", {}) / Given(x, "4")}) + 7,
                                    DType::kUint8))),
            "packed:MatMulInteger");
  EXPECT_THAT(Rewritten(bytes, Y(product(x, "3", {8, 1}), product(x, "0.5", {1000}),
                                 product(x, "300", {1000}))),
              Not(HasSubstr("Integer")));
}

TEST_F(RulesTest, SumsOfDequantizedBytes) {
  const std::vector<Parameter> bytes = {
      {"x", DType::kUint8, std::vector<Axis>{{-1, "1"}, {8, ""}}}};
  const auto sum = [](Value x, const Dims& scales, DType dtype) {
    const Value real = Cast(x, DType::kFloat32);
    const Value both = (real - Given(x, "3")) * Given(x, "0.75") + real * Weights(x, scales);
    return Cast(Op("Round", {both / Given(x, "3")}) + 7, dtype);
  };
  EXPECT_EQ(Rewritten(bytes, Y(sum(x, {}, DType::kUint8))), "AddQuantized");
  EXPECT_THAT(Rewritten(bytes, Y(sum(x, {8}, DType::kUint8), sum(x, {}, DType::kInt8))),
              Not(HasSubstr("AddQuantized")));
}

TEST_F(RulesTest, Squares) {
  EXPECT_EQ(Rewritten(kRows, Y(Op("Pow", {x, Given(x, "2")}))), "Square");
  EXPECT_EQ(Rewritten(kRows, Y(Op("Pow", {x, Given(x, "3")}))), "Pow");
}

TEST_F(RulesTest, TablesStayNarrow) {
  const std::vector<Parameter> ids = {{"ids", DType::kInt32, std::vector<Axis>{{-1, "1"}}}};
  const auto table = [](Value x) {
    return Cast(Weights(x, {1000, 8}, DType::kFloat16), DType::kFloat32);
  };
  EXPECT_EQ(Rewritten(ids, Y(Op("GatherV2", {table(x), x}))), "GatherV2 Cast");
  EXPECT_EQ(Rewritten(ids, Y(Op("GatherV2", {Cast(x, DType::kFloat32), x * 0}))),
            "Cast Multiply GatherV2");
}

TEST_F(RulesTest, Gelu) {
  const auto by_erf = [](Value x, double root) { return x * (Op("Erf", {x * root}) + 1) * 0.5; };
  const auto by_tanh = [](Value x, const char* power) {
    return x * 0.5 *
           (Op("Tanh", {(x + Op("Pow", {x, Given(x, power)}) * 0.044715) * 0.7978845608}) + 1);
  };
  EXPECT_EQ(Rewritten(kRows, Y(by_erf(x, 0.70710678))), "Gelu");
  EXPECT_EQ(Rewritten(kRows, Y(by_tanh(x, "3"))), "Gelu");
  EXPECT_EQ(Rewritten(kRows, Y(by_erf(Linear(x), 0.70710678), by_tanh(Linear(x), "3"))),
            "packed:_FusedMatMul packed:_FusedMatMul");
  EXPECT_THAT(Rewritten(kRows, Y(by_erf(x, 0.707), by_tanh(x, "5"))), Not(HasSubstr("Gelu")));
}

TEST_F(RulesTest, TheLogOfAShiftedSum) {
  const auto log_sum = [](Value x, int top_axis) {
    const Value top =
        x.builder().Call("Max", {x}, {{"reductionIndices", top_axis}, {"keepDims", true}});
    return Op("Log", {x.builder().Call("Sum", {Op("Exp", {x - top})}, {{"axis", -1}})});
  };
  // The largest terms and the others are summed apart.
  EXPECT_THAT(Rewritten(kRows, Y(log_sum(x, -1))), ::testing::ContainsRegex("Sum.*Sum"));
  EXPECT_THAT(Rewritten(kRows, Y(log_sum(x, 0))), Not(::testing::ContainsRegex("Sum.*Sum")));
}

TEST_F(RulesTest, Normalizations) {
  const auto rms = [](Value x, int axis) { return x / Op("Sqrt", {Mean(x * x, axis) + 1e-3}); };
  const auto layer = [&](Value x, int axis) { return rms(x - Mean(x, axis), -1); };
  EXPECT_EQ(Rewritten(kRows, Y(rms(x, -1) * Weights(x, {8}))), "RMSNormalization");
  EXPECT_EQ(Rewritten(kRows, Y(layer(x, -1) * Weights(x, {1, 8}) + Weights(x, {8}))),
            "LayerNormalization");
  EXPECT_THAT(Rewritten(kRows, Y(rms(x, 0), layer(x, 0))), Not(HasSubstr("Layer")));
  EXPECT_THAT(Rewritten(kRows, Y(rms(x, 0))), Not(HasSubstr("RMS")));
  EXPECT_EQ(Rewritten(kRows, Y((layer(x, -1) + Weights(x, {8})) * Weights(x, {8}))),
            "LayerNormalization Multiply");
  EXPECT_EQ(Rewritten(kRows, Y(layer(x, -1) + Weights(x, {2, 1, 8}))), "LayerNormalization Add");
}

TEST_F(RulesTest, Attention) {
  const std::vector<Parameter> inputs = {Floats({-1, -2, 2, 8}), Floats({-1, -3, 2, 8}),
                                         Floats({-1, 1, 1, -3})};
  const auto weights = [](const Values& in, int axis) {
    const Value scores = Op("BatchMatMul", {Transpose(in[0], {0, 2, 1, 3}) * 0.7,
                                            Transpose(in[1], {0, 2, 3, 1}) * 0.9});
    return Op("Softmax", {scores / Given(in[0], "3") + in[2]}, {{"dim", axis}});
  };
  const auto mix = [](Value p, Value v) {
    return Op("BatchMatMul", {p, Transpose(v, {0, 2, 1, 3})});
  };
  EXPECT_EQ(Rewritten(inputs, Y(Transpose(mix(weights(in, -1), in[1]), {0, 2, 1, 3}))),
            "Attention");
  EXPECT_EQ(Rewritten(inputs, Y(Transpose(mix(weights(in, -1), in[1]), {0, 1, 3, 2}))),
            "Attention Transpose");
  EXPECT_THAT(Rewritten(inputs, Y(mix(weights(in, 2), in[1]))), Not(HasSubstr("Attention")));
  const auto with_weights = [&](const Values& in) {
    const Value p = weights(in, -1);
    return Values{mix(p, in[1]), p};
  };
  EXPECT_THAT(Rewritten(inputs, with_weights), Not(HasSubstr("Attention")));
}

TEST_F(RulesTest, AttentionBroadcastsAndMasksAsTheProductsDo) {
  const auto attend = [](Value q, Value k, Value mask) {
    const Value scores = Op("BatchMatMul", {q, k}, {{"transposeB", true}});
    return Op("BatchMatMul", {Op("Softmax", {scores + mask}), k});
  };
  const std::vector<Parameter> inputs = {Floats({1, 2, 8}), Floats({-1, 3, 8})};
  EXPECT_EQ(Rewritten(inputs,
                      Y(attend(x, in[1], Given(x, "[[0,-Infinity,1],[-3.4e38,-3.4e38,-3.4e38]]")))),
            "BroadcastTo Attention");
}

TEST_F(RulesTest, ChannelsFirstIsConvertedAtTheEdges) {
  const auto network = [](Value x) {
    const Value first = Op("Relu", {PlanarConv(x) + Weights(x, {4, 1, 1})});
    const Value joined = Op("Concat", {first, Op("Tanh", {first})}, {{"axis", 1}});
    const Value cut = Op("Slice", {Pad(joined, {0, 0, 0, 0, 1, 0, 0, 2}, 1)},
                         {{"begin", Dims{0, 2, 1, 0}}, {"size", Dims{-1, 4, 6, 6}}});
    return PlanarConv(cut * Op("Mean", {first}, {{"axis", Dims{2, 3}}, {"keepDims", true}})) +
           first;
  };
  EXPECT_EQ(Rewritten(kPlanes, Y(network(x))),
            "Transpose packed:Convolution Tanh Concat PadV2 Slice Mean Multiply packed:Convolution "
            "Transpose");
  EXPECT_EQ(Rewritten(kPlanes, Y(PlanarConv(x) * x)),
            "Transpose packed:Convolution Transpose Multiply");
  EXPECT_EQ(Rewritten(kImage, Y(Op("Neg", {Transpose(x, {0, 2, 1, 3})}))), "Transpose Neg");
}

TEST_F(RulesTest, ProductsTakeABiasAResidualAndAnActivation) {
  for (const char* activation : {"Relu", "Relu6", "Elu", "Sigmoid", "LeakyRelu", "Gelu"}) {
    EXPECT_EQ(
        Rewritten(kRows, Y(Op(activation, {Linear(x) + Weights(x, {8}) + Weights(x, {1}) + x}))),
        "packed:_FusedMatMul");
    EXPECT_EQ(Rewritten(kImage, Y(Op(activation, {Op("Relu", {Conv(x)})}))),
              std::string("packed:Convolution ") + activation);
  }
  const auto swish = [](Value x) { return x * Op("Sigmoid", {x}); };
  EXPECT_EQ(Rewritten(kImage, Y(swish(Conv(x)))), "packed:Convolution");
  EXPECT_EQ(Rewritten(kImage, Y(Op("Prelu", {Conv(x), Weights(x, {4})}))), "packed:Convolution");
  EXPECT_EQ(Rewritten(kImage, Y(Op("Prelu", {Conv(x), Weights(x, {6, 1})}))),
            "packed:Convolution Prelu");
  EXPECT_EQ(Rewritten(kImage, Y(Conv(x) + Weights(x, {6, 1}))), "packed:Convolution Add");
  EXPECT_EQ(Rewritten(kImage, Y(Op("Relu", {Conv(x)}) + x)), "packed:Convolution Add");
  const auto twice = [](Value x) { return Op("Relu", {x}) / Op("Exp", {x}); };
  EXPECT_EQ(Rewritten(kRows, Y(twice(Linear(x)))), "packed:_FusedMatMul chain");
}

TEST_F(RulesTest, FactorsGoIntoWeights) {
  const auto norm = [](Value x, const char* variance) {
    return Op("FusedBatchNorm",
              {x, Weights(x, {4}), Given(x, variance), Weights(x, {4}), Weights(x, {4})});
  };
  EXPECT_EQ(Rewritten(kImage, Y(norm(Conv(x) + Weights(x, {4}), "[1,2,3,4]"))),
            "packed:Convolution");
  EXPECT_EQ(Rewritten(kImage, Y(norm(Conv(x), "[1,2,3,-4]"))), "packed:Convolution FusedBatchNorm");
  EXPECT_EQ(Rewritten(kRows, Y(Op("BatchMatMul", {x, Weights(x, {5, 8})}, {{"transposeB", true}}) *
                               Weights(x, {5}))),
            "packed:_FusedMatMul");
  EXPECT_EQ(Rewritten(kRows, Y(Linear(x) * Given(x, "Infinity"))), "packed:_FusedMatMul Multiply");
  const auto tied = [](Value x, Value w) {
    return Op("BatchMatMul", {Op("BatchMatMul", {x, w}) * 3, w});
  };
  EXPECT_EQ(Rewritten(kRows, Y(tied(x, Weights(x, {8, 8})))),
            "packed:_FusedMatMul Multiply packed:_FusedMatMul");
}

TEST_F(RulesTest, ConvolutionsPadThemselves) {
  EXPECT_EQ(Rewritten(kImage, Y(Conv(Pad(x, {0, 0, 1, 4, 0, 1, 0, 0}), "valid"))),
            "packed:Convolution");
  EXPECT_EQ(Rewritten(kImage, Y(Conv(Pad(x, {0, 0, 1, 2, 0, 1, 0, 0}, 1), "valid"))),
            "PadV2 packed:Convolution");
  EXPECT_EQ(Rewritten(kImage, Y(Conv(Pad(x, {1, 0, 1, 2, 0, 1, 0, 0}), "valid"))),
            "PadV2 packed:Convolution");
}

TEST_F(RulesTest, PacksConstantWeightsInTheirOwnDtype) {
  const auto half = [](Value x, const Dims& dims) {
    return Cast(Weights(x, dims, DType::kFloat16), DType::kFloat32);
  };
  const Args window = {{"strides", 1}, {"pad", "same"}};
  const auto bytes = [](Value x) { return Cast((x + 1) * 100, DType::kUint8); };
  EXPECT_EQ(Rewritten(kRows, Y(Op("BatchMatMul", {x, half(x, {8, 600})}))), "packed:_FusedMatMul");
  EXPECT_EQ(Rewritten(kImage, Y(Op("Conv2D", {x, half(x, {3, 3, 4, 200})}, window))),
            "packed:Convolution");
  EXPECT_THAT(Rewritten(kRows, Y(Op("MatMulInteger", {bytes(x), Weights(x, {8, 21}, DType::kInt8),
                                                      Given(x, "uint8:3")}))),
              HasSubstr("packed:MatMulInteger"));
  EXPECT_THAT(Rewritten(kImage, Y(Op("ConvolutionInteger",
                                     {bytes(x), Weights(x, {3, 3, 4, 5}, DType::kInt8)}, window))),
              HasSubstr("packed:ConvolutionInteger"));
  EXPECT_EQ(Rewritten(kImage, Y(Op("Convolution", {x, Weights(x, {3, 3, 2, 10})},
                                   {{"strides", 1}, {"pad", "same"}, {"groups", 2}}))),
            "packed:Convolution");
  EXPECT_EQ(
      Rewritten(kImage, Y(Op("DepthwiseConv2dNative", {x, Weights(x, {3, 3, 4, 5})}, window))),
      "Convolution");
  EXPECT_EQ(Rewritten(kRows, Y(Op("BatchMatMul", {x, Weights(x, {2, 8, 8})}))), "_FusedMatMul");

  const auto model = *Compile(kRows, Y(Op("BatchMatMul", {x, half(x, {8, 600})})));
  EXPECT_EQ(model->executable()->program().constants.at(0).dtype(), DType::kFloat16);
}

}  // namespace
}  // namespace tensord::testing
