#include <algorithm>
#include <cstdint>
#include <numeric>

#include "kernels/core/status_macros.h"
#include "kernels/reduce/kernels.h"
#include "kernels/reduce/softmax_loops.h"

namespace tensord::reduce {
namespace {

constexpr Nanoseconds kCostPerElement = 0.6;

// Longer rows are shared between workers, in parts.
constexpr int64_t kMaxWholeRow = 1 << 17;
constexpr int64_t kPartLength = 1 << 14;

absl::Status SoftmaxOfLongRow(const RunContext& context, const SoftmaxLoops& loops, const float* x,
                              int64_t length, float* y) {
  const int64_t parts = length / kPartLength;  // The last takes the remainder too.
  ASSIGN_OR_RETURN(const BufferPtr scratch, context.Scratch(parts * sizeof(double)));
  auto* results = scratch->as<double>();
  const auto for_each_part = [&](const auto& step) {
    return context.ParallelFor(
        parts, kCostPerElement * kPartLength / 2, [&](int64_t begin, int64_t end) {
          for (int64_t part = begin; part < end; ++part) {
            const int64_t first = part * kPartLength;
            step(part, first, part + 1 < parts ? kPartLength : length - first);
          }
        });
  };

  RETURN_IF_ERROR(for_each_part([&](int64_t part, int64_t first, int64_t count) {
    results[part] = loops.largest(x + first, count);
  }));
  const auto largest = static_cast<float>(*std::max_element(results, results + parts));
  RETURN_IF_ERROR(for_each_part([&](int64_t part, int64_t first, int64_t count) {
    results[part] = loops.exponentiate(x + first, count, largest, y + first);
  }));
  const auto factor = static_cast<float>(1 / std::accumulate(results, results + parts, 0.0));
  return for_each_part(
      [&](int64_t, int64_t first, int64_t count) { loops.scale(y + first, count, factor); });
}

absl::Status RunSoftmax(RunContext& context) {
  const SoftmaxLoops loops = GetSoftmaxLoops();
  const Tensor& logits = context.input(0);
  const int64_t length = logits.dim(-1);
  const auto* x = logits.data<float>();
  auto* y = context.output().mutable_data<float>();
  return context.ParallelFor(
      logits.num_elements() / length, kCostPerElement * static_cast<double>(length),
      [&](int64_t begin, int64_t end) {
        if (length <= kMaxWholeRow) {
          loops.rows(x + begin * length, end - begin, length, y + begin * length);
          return absl::OkStatus();
        }
        for (int64_t at = begin * length; at < end * length; at += length) {
          RETURN_IF_ERROR(SoftmaxOfLongRow(context, loops, x + at, length, y + at));
        }
        return absl::OkStatus();
      });
}

absl::StatusOr<Plan> PlanSoftmax(const CallSpec& call) {
  const TensorSpec& logits = call.input(0);
  RETURN_IF_ERROR(CheckRank("logits", logits, 1, kMaxRank));
  const int64_t dim = call.attrs().Int("dim");
  if (dim != -1 && dim != logits.rank() - 1) {
    return InvalidArgument("dim must be the last axis of logits %s, got %d", logits, dim);
  }
  return Plan{
      .outputs = {logits},
      .cost = kCostPerElement * static_cast<double>(logits.num_elements()),
      .run = RunSoftmax,
      .in_place = {0},
  };
}

}  // namespace

Kernel SoftmaxKernel() {
  return {
      .name = "Softmax",
      .doc =
          "exp(logits) divided by its sum along the last axis. A row that holds NaN or inf, or "
          "nothing but -inf, gives NaN.",
      .inputs = {NumberInput("logits", kRealsTo32)},
      .attrs = {{"dim", AttrType::kInt, -1, "The axis, which must be the last."}},
      .arithmetic = Arithmetic::kFractional,
      .example = "logits=[[1,2,3],[1,1,1]]",
      .plan = PlanSoftmax,
  };
}

}  // namespace tensord::reduce
