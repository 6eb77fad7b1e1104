// A length with a large prime factor goes through Bluestein's algorithm. As 2jk = j^2 + k^2 -
// (k - j)^2, the transform is a convolution with a chirp, exp(-pi i j^2 / n), between two products
// with that chirp; and FFTs of any length from 2n - 1 up can do the convolution.

#include "kernels/signal/any_length_fft.h"

#include <algorithm>
#include <bit>
#include <complex>

#include "kernels/core/status_macros.h"
#include "kernels/signal/smooth_fft.h"

namespace tensord::signal {
namespace {

constexpr int64_t kElementBytes = sizeof(Complex64);

// Short lines are convolved in groups of about this many elements.
constexpr int64_t kGroupElements = 1 << 14;

// A smooth length that is at least 2n - 1, and not much more.
int64_t PaddedLength(int64_t n) {
  int64_t shortest = 4 * n;
  for (const int64_t odd : {1, 3, 5, 9}) {
    const auto power = std::bit_ceil(static_cast<uint64_t>(CeilDiv(2 * n - 1, odd)));
    shortest = std::min(shortest, odd * static_cast<int64_t>(power));
  }
  return shortest;
}

int64_t GroupLines(const FftJob& job) {
  return std::min(job.lines, CeilDiv(kGroupElements, PaddedLength(job.length)));
}

// Lines that start `stride` apart.
template <class T>
struct Lines {
  T* data;
  int64_t stride;
};

// y = x * factors, for the first `length` elements of each line.
absl::Status Multiply(const RunContext& context, Lines<const Complex64> x, const Complex64* factors,
                      int64_t lines, int64_t length, Lines<Complex64> y) {
  return context.ParallelFor(length, static_cast<double>(lines), [=](int64_t begin, int64_t end) {
    for (int64_t line = 0; line < lines; ++line) {
      const Complex64* source = x.data + line * x.stride;
      Complex64* target = y.data + line * y.stride;
      for (int64_t i = begin; i < end; ++i) target[i] = Times(source[i], factors[i]);
    }
  });
}

// Writes the chirp, and the circular filter of length `padded` that it gives.
absl::Status MakeChirp(const RunContext& context, const FftJob& job, int64_t padded,
                       Complex64* chirp, Complex64* filter) {
  const int64_t period = 2 * job.length;
  const Roots roots(period, job.direction);
  const float scale = job.direction == Direction::kInverse ? 1 / static_cast<float>(job.length) : 1;
  RETURN_IF_ERROR(context.Zero(filter, padded * kElementBytes));
  return context.ParallelFor(job.length, 5, [&](int64_t begin, int64_t end) {
    auto square = static_cast<int64_t>(static_cast<__uint128_t>(begin) * begin % period);
    for (int64_t j = begin; j < end; ++j) {
      chirp[j] = roots[square];
      filter[j] = filter[j == 0 ? 0 : padded - j] = std::conj(chirp[j]) * scale;
      square += 2 * j + 1;
      if (square >= period) square -= period;
    }
  });
}

absl::Status ChirpFft(const RunContext& context, const FftJob& job, const Complex64* x,
                      Complex64* y) {
  const int64_t n = job.length;
  const int64_t padded = PaddedLength(n);
  ASSIGN_OR_RETURN(const SmoothFft forward, SmoothFft::Make(context, padded, Direction::kForward));
  ASSIGN_OR_RETURN(const SmoothFft inverse, SmoothFft::Make(context, padded, Direction::kInverse));
  ASSIGN_OR_RETURN(const BufferPtr tables, context.Scratch((padded + n) * kElementBytes));
  auto* const response = tables->as<Complex64>();
  Complex64* const chirp = response + padded;
  {
    ASSIGN_OR_RETURN(const BufferPtr filter, context.Scratch(padded * kElementBytes));
    RETURN_IF_ERROR(MakeChirp(context, job, padded, chirp, filter->as<Complex64>()));
    RETURN_IF_ERROR(forward.Run(context, filter->as<Complex64>(), 1, response));
  }

  const int64_t group = GroupLines(job);
  const int64_t groups = CeilDiv(job.lines, group);
  const auto convolve = [&](int64_t begin, int64_t end, std::byte* scratch) {
    auto* const signal = reinterpret_cast<Complex64*>(scratch);
    Complex64* const spectrum = signal + group * padded;
    for (int64_t first = begin * group; first < end * group; first += group) {
      const int64_t lines = std::min(group, job.lines - first);
      RETURN_IF_ERROR(context.Zero(signal, lines * padded * kElementBytes));
      RETURN_IF_ERROR(Multiply(context, {x + first * n, n}, chirp, lines, n, {signal, padded}));
      RETURN_IF_ERROR(forward.Run(context, signal, lines, spectrum));
      RETURN_IF_ERROR(
          Multiply(context, {spectrum, padded}, response, lines, padded, {spectrum, padded}));
      RETURN_IF_ERROR(inverse.Run(context, spectrum, lines, signal));
      RETURN_IF_ERROR(Multiply(context, {signal, padded}, chirp, lines, n, {y + first * n, n}));
    }
    return absl::OkStatus();
  };
  const int64_t scratch_bytes = 2 * group * padded * kElementBytes;
  if (group * padded <= 2 * kGroupElements) {
    return context.ParallelForWithScratch(groups, job.cost() / static_cast<double>(groups),
                                          scratch_bytes, convolve);
  }
  // The workers share each long line, so that memory does not grow with their number.
  ASSIGN_OR_RETURN(const BufferPtr scratch, context.Scratch(scratch_bytes));
  return convolve(0, groups, scratch->data());
}

}  // namespace

Nanoseconds FftJob::cost() const {
  return static_cast<double>(lines) *
         (IsSmooth(length) ? SmoothFftCost(length) : 3 * SmoothFftCost(PaddedLength(length)));
}

int64_t FftJob::scratch_bytes() const {
  if (IsSmooth(length)) return SmoothFft::ScratchBytes(length);
  const int64_t padded = PaddedLength(length);
  return SaturatingAdd(2 * SmoothFft::ScratchBytes(padded),
                       SaturatingMul(3 * padded + length, kElementBytes));
}

int64_t FftJob::scratch_bytes_per_worker() const {
  if (IsSmooth(length)) return SmoothFft::ScratchBytes(length);
  return SmoothFft::ScratchBytes(PaddedLength(length)) + 4 * kGroupElements * kElementBytes;
}

absl::Status Fft(const RunContext& context, const FftJob& job, const Complex64* x, Complex64* y) {
  if (!IsSmooth(job.length)) return ChirpFft(context, job, x, y);
  ASSIGN_OR_RETURN(const SmoothFft fft, SmoothFft::Make(context, job.length, job.direction));
  return fft.Run(context, x, job.lines, y);
}

}  // namespace tensord::signal
