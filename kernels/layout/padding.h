// A box inside a larger one: the copies that pad a tensor, and the one that crops it.

#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "kernels/core/run_context.h"
#include "kernels/layout/strided_copy.h"

namespace tensord::layout {

// What lies before and after the inner box on each axis. None is negative.
using Margins = std::vector<std::pair<int64_t, int64_t>>;

// Saturates.
Shape PaddedShape(const Shape& inner, const Margins& margins);

enum class BorderSource : uint8_t {
  kConstant,
  kReflect,    // Mirrors about the outermost elements. Margins are below the inner sizes.
  kSymmetric,  // Mirrors about the edges. Margins are at most the inner sizes.
};

// Requires that PaddedShape(x.shape, margins) has passed CheckShape.
class Padding {
 public:
  Padding(const TensorSpec& x, const Margins& margins, BorderSource source);

  Nanoseconds cost() const;

  // `constant` is one element, and is read only for BorderSource::kConstant.
  absl::Status Run(const RunContext& context, const Tensor& x, const void* constant,
                   Tensor& y) const;

 private:
  BorderSource source_;
  StridedCopy inside_;
  std::vector<StridedCopy> borders_;
};

// The copy of the inner box, to a dense `inner`.
StridedCopy Cropping(const TensorSpec& inner, const Margins& margins);

}  // namespace tensord::layout
