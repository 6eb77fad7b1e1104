#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> IndexKernels() { return {}; }

}  // namespace tensord
