#include "kernels/signal/smooth_fft.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <utility>

#include "kernels/core/status_macros.h"
#include "kernels/signal/strip_fft.h"

namespace tensord::signal {
namespace {

constexpr int64_t kMaxShortLength = 160;

// Lines go through both steps in groups of about this many elements, which stay in the cache.
constexpr int64_t kGroupElements = 1 << 14;

// The factor of `n` that is the length of the first step: all of a short n, else about its root.
int64_t RowsOf(int64_t n) {
  if (n <= kMaxShortLength) return n;
  int64_t rows = 1;
  int64_t columns = 1;
  for (const int64_t prime : {7, 5, 3, 2}) {
    for (; n % prime == 0; n /= prime) (rows <= columns ? rows : columns) *= prime;
  }
  return rows;
}

// Calls `body(matrix, first_column, columns, scratch)` on the strips of some matrices, each of
// `width` columns of `length` elements. The scratch memory has `length` elements to spare.
template <class Body>
absl::Status ForEachStrip(const RunContext& context, int64_t matrices, int64_t length,
                          int64_t width, const Body& body) {
  const int64_t lanes = StripLines();
  const int64_t strips = CeilDiv(width, lanes);
  return context.ParallelForWithScratch(
      matrices * strips, static_cast<double>(lanes) * SmoothFftCost(length),
      StripScratchBytes(length) + length * int64_t{sizeof(Complex64)},
      [&](int64_t begin, int64_t end, std::byte* scratch) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t first = i % strips * lanes;
          body(i / strips, first, std::min(lanes, width - first), scratch);
        }
      });
}

}  // namespace

bool IsSmooth(int64_t n) {
  for (const int64_t prime : {2, 3, 5, 7}) {
    while (n % prime == 0) n /= prime;
  }
  return n == 1;
}

Nanoseconds SmoothFftCost(int64_t n) {
  return static_cast<double>(n) * (1 + 0.2 * std::log2(static_cast<double>(n)));
}

absl::StatusOr<SmoothFft> SmoothFft::Make(const RunContext& context, int64_t n,
                                          Direction direction) {
  ASSIGN_OR_RETURN(BufferPtr tables, context.Scratch(ScratchBytes(n)));
  return SmoothFft(n, direction, std::move(tables));
}

int64_t SmoothFft::ScratchBytes(int64_t n) {
  const int64_t longest = std::max(RowsOf(n), n / RowsOf(n));
  return StripScratchBytes(longest) + longest * int64_t{sizeof(Complex64)};
}

SmoothFft::SmoothFft(int64_t n, Direction direction, BufferPtr tables)
    : n_(n),
      rows_(RowsOf(n)),
      columns_(n / rows_),
      direction_(direction),
      scale_(direction == Direction::kInverse ? 1 / static_cast<float>(n) : 1),
      roots_(n, direction),
      tables_(std::move(tables)),
      first_roots_(tables_->as<Complex64>()),
      second_roots_(first_roots_ + rows_),
      line_factors_(second_roots_ + columns_) {
  for (int64_t k = 0; k < rows_; ++k) first_roots_[k] = roots_[k * columns_];
  if (columns_ == 1) return;
  for (int64_t k = 0; k < columns_; ++k) second_roots_[k] = roots_[k * rows_];
  const int64_t lanes = StripLines();
  for (int64_t k = 0; k < rows_; ++k) {
    for (int64_t l = 0; l < lanes; ++l)
      line_factors_[k * lanes + l] = roots_[l < columns_ ? k * l : 0];
  }
}

absl::Status SmoothFft::Run(const RunContext& context, const Complex64* x, int64_t lines,
                            Complex64* y) const {
  if (columns_ == 1) return RunShort(context, x, lines, y);
  const int64_t group = CeilDiv(kGroupElements, n_);
  const Nanoseconds cost = static_cast<double>(std::min(group, lines)) * SmoothFftCost(n_);
  return context.ParallelFor(CeilDiv(lines, group), cost, [&](int64_t begin, int64_t end) {
    for (int64_t first = begin * group; first < end * group; first += group) {
      const int64_t count = std::min(group, lines - first);
      RETURN_IF_ERROR(FirstStep(context, x + first * n_, count, y + first * n_));
      RETURN_IF_ERROR(SecondStep(context, count, y + first * n_));
    }
    return absl::OkStatus();
  });
}

absl::Status SmoothFft::RunShort(const RunContext& context, const Complex64* x, int64_t lines,
                                 Complex64* y) const {
  return ForEachStrip(context, 1, n_, lines,
                      [&](int64_t, int64_t first, int64_t count, std::byte* scratch) {
                        TransformStrip({.x = x + first * n_,
                                        .x_strides = {.element = 1, .line = n_},
                                        .y = y + first * n_,
                                        .y_strides = {.element = 1, .line = n_},
                                        .lines = count,
                                        .length = n_,
                                        .roots = first_roots_,
                                        .direction = direction_,
                                        .scale = scale_},
                                       scratch);
                      });
}

absl::Status SmoothFft::FirstStep(const RunContext& context, const Complex64* x, int64_t lines,
                                  Complex64* y) const {
  return ForEachStrip(context, lines, rows_, columns_,
                      [&](int64_t line, int64_t first, int64_t count, std::byte* scratch) {
                        // Result k of column first + lane is multiplied by root k (first + lane).
                        auto* factors =
                            reinterpret_cast<Complex64*>(scratch + StripScratchBytes(rows_));
                        for (int64_t k = 0; k < rows_; ++k) factors[k] = roots_[k * first];
                        TransformStrip({.x = x + line * n_ + first,
                                        .x_strides = {.element = columns_, .line = 1},
                                        .y = y + line * n_ + first * rows_,
                                        .y_strides = {.element = 1, .line = rows_},
                                        .lines = count,
                                        .length = rows_,
                                        .roots = first_roots_,
                                        .direction = direction_,
                                        .scale = scale_,
                                        .element_factors = factors,
                                        .line_factors = line_factors_},
                                       scratch);
                      });
}

absl::Status SmoothFft::SecondStep(const RunContext& context, int64_t lines, Complex64* y) const {
  return ForEachStrip(context, lines, columns_, rows_,
                      [&](int64_t line, int64_t first, int64_t count, std::byte* scratch) {
                        Complex64* columns = y + line * n_ + first;
                        const LineStrides strides = {.element = rows_, .line = 1};
                        TransformStrip({.x = columns,
                                        .x_strides = strides,
                                        .y = columns,
                                        .y_strides = strides,
                                        .lines = count,
                                        .length = columns_,
                                        .roots = second_roots_,
                                        .direction = direction_},
                                       scratch);
                      });
}

}  // namespace tensord::signal
