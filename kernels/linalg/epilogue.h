// What the fused kernels do to each tile of a product while it is still in cache:
// y = activation(product + bias + residual).

#pragma once

#include <cstdint>
#include <initializer_list>

#include "kernels/linalg/product.h"

namespace tensord::linalg {

enum class Activation : uint8_t {
  kLinear,
  kRelu,
  kRelu6,
  kSloped,
  kElu,
  kSigmoid,
  kSwish,
  kGelu,
  kGeluTanh
};

// Sees the output as a matrix whose columns are its channels.
struct Epilogue {
  // A value for each element of that matrix. With a stride of zero, all rows share them.
  struct Operand {
    const float* data = nullptr;  // Null if there is none.
    int64_t stride = 0;
  };

  bool does_nothing() const {
    return bias.data == nullptr && residual.data == nullptr && activation == Activation::kLinear;
  }

  // Whether it takes only a few instructions.
  bool is_light() const { return activation <= Activation::kRelu6; }

  // The same for a matrix that starts at `row` and `column` of this one.
  Epilogue From(int64_t row, int64_t column = 0) const {
    Epilogue rest = *this;
    for (Operand* operand : {&rest.bias, &rest.residual, &rest.slope}) {
      if (operand->data != nullptr) operand->data += row * operand->stride + column;
    }
    return rest;
  }

  // Finishes `tile` of the output `y`. `source` holds that tile alone, and may be the tile in `y`.
  void Apply(const float* source, int64_t source_stride, const Tile& tile, float* y,
             int64_t y_stride) const;

  Operand bias;
  Operand residual;
  Operand slope;  // What kSloped multiplies negative values by.
  Activation activation = Activation::kLinear;
};

}  // namespace tensord::linalg
