#include <string_view>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/families.h"
#include "kernels/signal/any_length_fft.h"

namespace tensord {
namespace signal {
namespace {

absl::StatusOr<Plan> PlanFft(const CallSpec& call, Direction direction) {
  const TensorSpec& input = call.input(0);
  RETURN_IF_ERROR(CheckRank("input", input, 1, kMaxRank));
  if (input.num_elements() == 0) return Plan{.outputs = {input}};
  const FftJob job = {input.num_elements() / input.dim(-1), input.dim(-1), direction};
  return Plan{
      .outputs = {input},
      .cost = job.cost(),
      .run =
          [job](RunContext& context) {
            return Fft(context, job, context.input(0).data<Complex64>(),
                       context.output().mutable_data<Complex64>());
          },
      .scratch_bytes = job.scratch_bytes(),
      .scratch_bytes_per_worker = job.scratch_bytes_per_worker(),
  };
}

Kernel Declare(std::string_view name, Direction direction, std::string_view doc) {
  return {
      .name = name,
      .doc = doc,
      .inputs = {{"input", kComplexes}},
      .example = "input=complex64:[[1+2j,3,4,5],[1,0,0,0]]",
      .plan = [direction](const CallSpec& call) { return PlanFft(call, direction); },
  };
}

}  // namespace
}  // namespace signal

std::vector<Kernel> SignalKernels() {
  return {
      signal::Declare(
          "FFT", signal::Direction::kForward,
          "The discrete Fourier transform along the last axis, which may have any length."),
      signal::Declare("IFFT", signal::Direction::kInverse,
                      "The inverse of FFT, along the last axis. It divides by the length."),
  };
}

}  // namespace tensord
