// Tensors and attributes as people type them.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/core/attrs.h"
#include "kernels/core/status.h"
#include "kernels/core/tensor.h"

namespace tensord {

// Parses nested JSON arrays, with an optional dtype and shape in front:
//
//   2   [[1,2],[3,4]]   [true,false]   ["a","b"]   int32:[1,2]   complex64:[1+2j,3]
//   float32[2,0]:[]     int8[2,2]:[1,2,3,4]        float32[2,3]:0.5 (one value fills the shape)
//
// Numbers are float32 unless it says otherwise. NaN, Infinity and inf are numbers, in any case. An
// error gives the line and column and the cause; a value that the dtype cannot hold is one.
// `dtype` and `shape` are for a text that names none.
absl::StatusOr<Tensor> ParseTensor(std::string_view text, std::optional<DType> dtype = {},
                                   std::optional<Shape> shape = {});

// Parses JSON without objects. A bare word, such as `same` or `ij,jk->ik`, is a string.
absl::StatusOr<AttrValue> ParseAttrValue(std::string_view text);

// One element, in the fewest digits that ParseTensor reads back exactly.
std::string FormatElement(const Tensor& tensor, int64_t index);

// "int32[2,2]:[1,2,3,4]", which ParseTensor reads back.
std::string FormatTensor(const Tensor& tensor);

}  // namespace tensord
