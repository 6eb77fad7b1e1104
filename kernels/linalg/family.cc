#include <vector>

#include "kernels/families.h"
#include "kernels/linalg/kernels.h"

namespace tensord {

std::vector<Kernel> LinalgKernels() {
  return {linalg::BatchMatMul(),  linalg::FusedMatMul(), linalg::MatMulInteger(),
          linalg::AddQuantized(), linalg::Einsum(),      linalg::Gelu(),
          linalg::Attention()};
}

}  // namespace tensord
