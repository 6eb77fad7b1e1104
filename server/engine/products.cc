#include "server/engine/products.h"

#include <algorithm>
#include <array>

namespace tensord {
namespace {

constexpr std::array kKinds = {
    ProductKind{"Conv2D", "FusedConv2D", true},
    ProductKind{"DepthwiseConv2dNative", "FusedDepthwiseConv2D", true},
    ProductKind{"BatchMatMul", "_FusedMatMul", false},
};

}  // namespace

const ProductKind* LinearProductKind(const KernelCall& call) {
  const std::string_view name = call.kernel().name;
  const auto* kind = std::ranges::find_if(
      kKinds, [name](const ProductKind& row) { return name == row.plain || name == row.fused; });
  if (kind == kKinds.end()) return nullptr;
  if (kind->is_convolution && call.attrs().String("dataFormat") != "NHWC") return nullptr;
  return name == kind->plain || call.attrs().String("activation") == "linear" ? kind : nullptr;
}

bool IsPerChannel(const Shape& shape, int64_t channels) {
  return shape.num_elements() == 1 ||
         (shape.num_elements() == channels && shape.dim(-1) == channels);
}

}  // namespace tensord
