#pragma once

#include <cstdint>

#include "kernels/core/dtype.h"

namespace tensord {

// ConvertElements in vectors, between int32 or float32 and the types of up to 32 bits: the
// conversions around arithmetic. Does nothing and returns false for other pairs and on old CPUs.
bool ConvertInVectors(DType from, const void* source, DType to, void* target, int64_t count);

}  // namespace tensord
