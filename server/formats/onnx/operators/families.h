#pragma once

#include <vector>

#include "server/formats/onnx/operator.h"

// The rows of the table, each family from one source file of this folder. The files that have a
// header of their own hold what families share.
namespace tensord::onnx {

std::vector<Operator> ElementwiseOperators();
std::vector<Operator> ShapeOperators();
std::vector<Operator> SlicingOperators();
std::vector<Operator> IndexingOperators();
std::vector<Operator> ReductionOperators();
std::vector<Operator> ProductOperators();
std::vector<Operator> NormalizationOperators();
std::vector<Operator> ConvolutionOperators();
std::vector<Operator> PoolingOperators();
std::vector<Operator> ResizeOperators();
std::vector<Operator> SamplingOperators();
std::vector<Operator> DetectionOperators();
std::vector<Operator> RecurrentOperators();
std::vector<Operator> AttentionOperators();
std::vector<Operator> QuantizationOperators();
std::vector<Operator> ControlOperators();
std::vector<Operator> SequenceOperators();
std::vector<Operator> RandomOperators();
std::vector<Operator> SignalOperators();
std::vector<Operator> StringOperators();
std::vector<Operator> TreeOperators();
std::vector<Operator> PredictorOperators();
std::vector<Operator> FeatureOperators();
std::vector<Operator> TransformerOperators();

}  // namespace tensord::onnx
