// The FFT of any length, in O(n log n).

#pragma once

#include <cstdint>

#include "kernels/core/run_context.h"
#include "kernels/signal/roots.h"

namespace tensord::signal {

// Lines that follow one another.
struct FftJob {
  Nanoseconds cost() const;
  int64_t scratch_bytes() const;
  int64_t scratch_bytes_per_worker() const;

  int64_t lines;  // Both are positive.
  int64_t length;
  Direction direction;  // The inverse divides by the length.
};

// `x` and `y` do not overlap.
absl::Status Fft(const RunContext& context, const FftJob& job, const Complex64* x, Complex64* y);

}  // namespace tensord::signal
