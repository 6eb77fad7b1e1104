#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> LinalgKernels() { return {}; }

}  // namespace tensord
