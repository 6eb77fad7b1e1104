#pragma once

#include <cstdint>

#include "kernels/core/run_context.h"
#include "kernels/signal/roots.h"

namespace tensord::signal {

// Whether `n` has no prime factor above 7. Requires n > 0.
bool IsSmooth(int64_t n);

// An estimate for one line of a smooth length.
Nanoseconds SmoothFftCost(int64_t n);

// The FFT of a smooth length. Short lines are transformed many at a time. A long one is seen as a
// nearly square matrix, whose columns are transformed, multiplied by roots and written as rows;
// transforming the columns of that gives the result. So every step works within the cache.
class SmoothFft {
 public:
  // The inverse divides by n.
  static absl::StatusOr<SmoothFft> Make(const RunContext& context, int64_t n, Direction direction);

  // About what Make takes, and what Run takes for each worker.
  static int64_t ScratchBytes(int64_t n);

  // Transforms `lines` lines that follow one another. `x` and `y` do not overlap.
  absl::Status Run(const RunContext& context, const Complex64* x, int64_t lines,
                   Complex64* y) const;

 private:
  SmoothFft(int64_t n, Direction direction, BufferPtr tables);

  absl::Status RunShort(const RunContext& context, const Complex64* x, int64_t lines,
                        Complex64* y) const;
  absl::Status FirstStep(const RunContext& context, const Complex64* x, int64_t lines,
                         Complex64* y) const;
  absl::Status SecondStep(const RunContext& context, int64_t lines, Complex64* y) const;

  int64_t n_;
  int64_t rows_;  // n_ = rows_ * columns_; a short line is one column.
  int64_t columns_;
  Direction direction_;
  float scale_;
  Roots roots_;
  BufferPtr tables_;
  Complex64* first_roots_;   // Of order rows_.
  Complex64* second_roots_;  // Of order columns_.
  Complex64* line_factors_;  // See Strip.
};

}  // namespace tensord::signal
