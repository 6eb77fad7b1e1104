#pragma once

#include "kernels/core/registry.h"

namespace tensord {

// Every kernel of every family.
const Registry& AllKernels();

}  // namespace tensord
