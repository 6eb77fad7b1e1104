#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> SparseKernels() { return {}; }

}  // namespace tensord
