#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> SignalKernels() { return {}; }

}  // namespace tensord
