#pragma once

#include "server/formats/onnx/op.h"

// Between real numbers and integers with a scale and a zero point, which may be none.
namespace tensord::onnx {

// The scale and the zero point broadcast to `x`.
Value Dequantize(Value x, Value scale, Value zero);
Value Quantize(Value x, Value scale, Value zero, DType dtype);

// Of the three inputs from `first` on: integers, their scale and their zero point.
Value DequantizedInput(const Op& op, size_t first);
// By the scale and zero point at `first`, into the dtype of the input `like` unless that says.
Value QuantizedOutput(const Op& op, Value y, size_t first, size_t like = 0);

// The product of integer matrices, as float32. The scale and zero point of `a` have one value or
// one for each row, and those of `b` one or one for each column.
Value DequantizedProduct(Value a, Value a_scale, Value a_zero, Value b, Value b_scale,
                         Value b_zero);

Value IntegerProduct(Value a, Value a_zero, Value b, Value b_zero);

// As uint8, with the scale and zero point that fit the range of `x`.
Values QuantizeToFit(Value x);

}  // namespace tensord::onnx
