#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> NnKernels() { return {}; }

}  // namespace tensord
