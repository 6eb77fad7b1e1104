#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> ImageKernels() { return {}; }

}  // namespace tensord
