#include "kernels/core/kernel.h"

#include <utility>

namespace tensord {

Plan Plan::View(TensorSpec output) { return {.outputs = {std::move(output)}}; }

}  // namespace tensord
