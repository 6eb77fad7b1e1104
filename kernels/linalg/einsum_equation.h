#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/core/shape.h"
#include "kernels/core/status.h"

namespace tensord::linalg {

// An equation such as "ij,jk->ik" that agrees with its operands. Each character labels one axis.
struct EinsumEquation {
  static absl::StatusOr<EinsumEquation> Parse(std::string_view text,
                                              std::span<const TensorSpec> operands);

  Dims DimsOf(std::string_view labels) const;

  std::vector<std::string> inputs;
  std::string output;
  std::array<int64_t, 128> sizes = {};  // By label.
};

}  // namespace tensord::linalg
