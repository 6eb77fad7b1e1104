#pragma once

#include <string_view>

#include "server/formats/onnx/op.h"

// What the predictors of ai.onnx.ml share. Scores are [rows, classes].
namespace tensord::onnx {

// The input as [rows, features], in float64 if it has that and else in float32.
Value Features(const Op& op);

// One of the attributes with these names.
Value FirstOf(const Op& op, std::initializer_list<std::string_view> names);

Value ClassLabels(const Op& op);

// As float32, after the attribute post_transform.
Value Transformed(const Op& op, Value scores);

// The label of the best class, and the transformed scores.
Values Classified(const Op& op, Value scores);

}  // namespace tensord::onnx
