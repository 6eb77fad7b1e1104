#pragma once

#include "server/engine/function.h"
#include "server/formats/triton/interface.h"

namespace tensord::triton {

// Makes the calls that the configuration's model_warmup asks for.
absl::Status WarmUp(const Interface& interface, const Function& function, const ReadFile& read,
                    const Environment& environment);

}  // namespace tensord::triton
