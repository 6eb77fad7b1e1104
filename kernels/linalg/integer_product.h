// Exact products of 8-bit operands less their zero points, for matrices and convolutions alike.
// With a scale the sums become floats, which take an epilogue and may be quantized again, all while
// they are in the cache.

#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "kernels/core/kernel.h"
#include "kernels/core/shape_rule.h"
#include "kernels/linalg/epilogue_plan.h"

namespace tensord::linalg {

class IntegerProduct {
 public:
  // Rows of the result that have one right operand.
  struct Part {
    const Tensor& b;  // The matrices of all groups side by side.
    int64_t first_row;
    int64_t rows;

    // Writes the bytes of rows [first, end) of one group's left operand, `stride` apart. `zero` is
    // the byte that stands for 0.
    absl::FunctionRef<void(int64_t first, int64_t end, int64_t group, uint8_t zero, uint8_t* rows,
                           int64_t stride)>
        read;
  };

  // Gives `kernel` its inputs, the first four of which have these names.
  static Kernel Declare(Kernel kernel, const std::array<std::string_view, 4>& names);
  static DType ResultType(const SymbolicCall& call);

  // The first zero point may have `zero_rows` values, which repeat.
  static absl::StatusOr<IntegerProduct> Make(const CallSpec& call, const Shape& result,
                                             int64_t depth, int64_t groups, int64_t zero_rows);

  // All but `run`.
  Plan plan() const;

  absl::Status Run(RunContext& context, const Part& part) const;

 private:
  class Worker;

  int64_t lanes(bool are_quads) const;
  int64_t block_rows() const;
  int64_t scratch_bytes() const;

  TensorSpec result_;
  DType b_dtype_ = DType::kInt8;
  bool is_packed_ = false;
  int64_t depth_ = 0;
  int64_t groups_ = 1;
  EpiloguePlan epilogue_;
};

}  // namespace tensord::linalg
