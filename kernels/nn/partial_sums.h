#pragma once

#include <cstdint>
#include <span>

#include "absl/functional/function_ref.h"
#include "kernels/core/run_context.h"

namespace tensord::nn {

// The most scratch memory that SumInParts takes.
inline constexpr int64_t kPartialSumsBytes = 4 << 20;

// Sets `total` to a sum over `count` items. `add(begin, end, sums)` adds those items to an array of
// the same size, and looks for cancellation itself. The items are split by the sizes alone, so the
// result does not depend on the number of workers.
absl::Status SumInParts(const RunContext& context, int64_t count, Nanoseconds cost_per_item,
                        std::span<float> total,
                        absl::FunctionRef<absl::Status(int64_t, int64_t, float*)> add);

}  // namespace tensord::nn
