#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> ReduceKernels() { return {}; }

}  // namespace tensord
