#include "kernels/nn/partial_sums.h"

#include <algorithm>

#include "kernels/core/status_macros.h"

namespace tensord::nn {

absl::Status SumInParts(const RunContext& context, int64_t count, Nanoseconds cost_per_item,
                        std::span<float> total,
                        absl::FunctionRef<absl::Status(int64_t, int64_t, float*)> add) {
  constexpr int64_t kMaxParts = 16;
  const auto size = static_cast<int64_t>(total.size());
  const auto bytes = static_cast<int64_t>(total.size_bytes());
  const Nanoseconds cost = static_cast<double>(count) * cost_per_item;

  // A part must be worth a hand-over, and worth zeroing and adding up.
  const Nanoseconds least_cost = 2 * kHandOverCost + 50 * CopyCost(bytes);
  int64_t parts = 1;
  while (parts < kMaxParts && cost > 2 * parts * least_cost &&
         bytes <= kPartialSumsBytes / (2 * parts)) {
    parts *= 2;
  }

  ASSIGN_OR_RETURN(const BufferPtr others, context.Scratch((parts - 1) * bytes));
  const int64_t length = CeilDiv(count, parts);
  RETURN_IF_ERROR(context.ParallelFor(parts, cost / parts, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) {
      float* sums = part == 0 ? total.data() : others->as<float>() + (part - 1) * size;
      RETURN_IF_ERROR(context.Zero(sums, bytes));
      RETURN_IF_ERROR(
          add(std::min(count, part * length), std::min(count, (part + 1) * length), sums));
    }
    return absl::OkStatus();
  }));
  for (int64_t part = 1; part < parts; ++part) {
    const float* sums = others->as<float>() + (part - 1) * size;
    for (int64_t i = 0; i < size; ++i) total[i] += sums[i];
  }
  return absl::OkStatus();
}

}  // namespace tensord::nn
