#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> ElementwiseKernels() { return {}; }

}  // namespace tensord
