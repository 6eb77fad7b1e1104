// Tensors as JSON: {"name":"y","dtype":"float32","shape":[2,2],"values":[[1,2],[3,"NaN"]]}.
//
// What JSON has no number for is spelt in a string: "NaN", "-Infinity", "1+2j". If a tensor holds a
// string that is not UTF-8, all its strings are in base64 and the object has "encoding":"base64".

#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/core/tensor.h"

namespace tensord::cli {

// Takes such an object, in which only "values" is required, or anything that ParseTensor takes.
// `dtype` is for a text that names none.
absl::StatusOr<Tensor> ParseJsonTensor(std::string text, std::optional<DType> dtype);

// One line.
void WriteJsonTensor(std::string_view name, const Tensor& tensor, std::FILE* file);

}  // namespace tensord::cli
