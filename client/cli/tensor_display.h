#pragma once

#include <string>
#include <string_view>

#include "kernels/core/tensor.h"

namespace tensord::cli {

// The name, dtype and shape, and then the values in aligned columns, for a person to read. A large
// tensor shows only the ends of its axes.
std::string DisplayTensor(std::string_view name, const Tensor& tensor);

}  // namespace tensord::cli
