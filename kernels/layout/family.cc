#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> LayoutKernels() { return {}; }

}  // namespace tensord
