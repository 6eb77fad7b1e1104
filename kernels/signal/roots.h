#pragma once

#include <bit>
#include <complex>
#include <cstdint>
#include <numbers>
#include <vector>

#include "kernels/core/dtype.h"

namespace tensord::signal {

enum class Direction : uint8_t { kForward, kInverse };

// std::complex's own product recovers infinities through a library call, which stops vectorisation.
template <class T>
std::complex<T> Times(std::complex<T> a, std::complex<T> b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

// The n-th roots of unity, each the product of entries from two tables of about sqrt(n).
class Roots {
 public:
  Roots(int64_t n, Direction direction)
      : shift_(static_cast<int>(std::bit_width(static_cast<uint64_t>(n))) / 2),
        fine_(int64_t{1} << shift_),
        coarse_((n >> shift_) + 1) {
    const double turn = (direction == Direction::kForward ? -2 : 2) * std::numbers::pi;
    const auto root = [&](size_t k) {
      return std::polar(1.0, turn * static_cast<double>(k) / static_cast<double>(n));
    };
    for (size_t k = 0; k < fine_.size(); ++k) fine_[k] = root(k);
    for (size_t k = 0; k < coarse_.size(); ++k) coarse_[k] = root(k << shift_);
  }

  // exp(-2 pi i k / n), or its conjugate for the inverse. Requires 0 <= k < n.
  Complex64 operator[](int64_t k) const {
    return Complex64(Times(coarse_[k >> shift_], fine_[k & (fine_.size() - 1)]));
  }

 private:
  int shift_;
  std::vector<std::complex<double>> fine_;
  std::vector<std::complex<double>> coarse_;
};

}  // namespace tensord::signal
