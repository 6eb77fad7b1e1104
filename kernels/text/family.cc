#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> TextKernels() { return {}; }

}  // namespace tensord
