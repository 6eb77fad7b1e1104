#pragma once

#include "server/formats/onnx/op.h"

// What other operators need done with strings.
namespace tensord::onnx {

// A tensor of strings, by their flat positions.
absl::StatusOr<Tensor> MakeStrings(const Environment& environment, const Shape& shape,
                                   absl::FunctionRef<std::string(int64_t)> element);

// Letter by letter, as Unicode has it. Bytes that are not UTF-8 stay.
std::string ChangeCase(std::string_view text, bool upper);

// Between numbers and their text.
Value CastText(Value x, DType dtype);

// For each element of `x`, the position of the last key that equals it, or the number of keys.
// `keys` is a constant. NaN equals NaN.
Value Lookup(const Op& op, Value keys, Value x);

}  // namespace tensord::onnx
