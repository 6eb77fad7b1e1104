#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <string>
#include <vector>

#include "kernels/families.h"
#include "tests/support/kernel_testing.h"
#include "tests/support/simd_targets.h"

namespace tensord::testing {
namespace {

const KernelTester& Tester() {
  static const KernelTester tester(SignalKernels());
  return tester;
}

TEST(FftTest, GivesKnownResults) {
  Tester().ExpectResults({
      {"one point", "FFT", "input=complex64:[2+3j]", {"complex64:[2+3j]"}},
      {"four points", "FFT", "input=complex64:[1,2,3,4]", {"complex64:[10,-2+2j,-2,-2-2j]"}, 1e-7},
      {"the inverse divides",
       "IFFT",
       "input=complex64:[10,-2+2j,-2,-2-2j]",
       {"complex64:[1,2,3,4]"},
       1e-7},
      {"empty lines", "FFT", "input=complex64[3,0]:[]", {"complex64[3,0]:[]"}},
      {"no lines of a huge length",
       "FFT",
       "input=complex64[0,1000000000039]:[]",
       {"complex64[0,1000000000039]:[]"}},
  });
}

TEST(FftTest, RejectsBadArguments) {
  Tester().ExpectErrors({
      {"scalar", "FFT", "input=complex64:1", "rank"},
      {"real", "IFFT", "input=[1,2]", "complex64"},
  });
}

// Compares results spread over all lines with the defining sum, and the inverse with the input.
void ExpectTransforms(int64_t lines, int64_t n) {
  SCOPED_TRACE(absl::StrFormat("%d lines of %d", lines, n));
  const Tensor x = RandomTensor({DType::kComplex64, {lines, n}}, n);
  std::vector<std::pair<int64_t, std::complex<double>>> expected;
  const int64_t samples = n > 10000 ? 3 : 24;
  for (int64_t at = x.num_elements() - 1; at >= 0; at -= x.num_elements() / samples + 1) {
    std::complex<double> sum = 0;
    for (int64_t j = 0; j < n; ++j) {
      const double turns = static_cast<double>(j * (at % n) % n) / static_cast<double>(n);
      sum += std::complex<double>(x.data<Complex64>()[at / n * n + j]) *
             std::polar(1.0, -2 * std::numbers::pi * turns);
    }
    expected.emplace_back(at, sum);
  }
  ForEachSimdTarget([&] {
    const Tensor y = Tester().Call("FFT", "", {{"input", x}});
    for (const auto& [at, value] : expected) {
      EXPECT_LT(std::abs(std::complex<double>(y.data<Complex64>()[at]) - value),
                1e-6 * std::sqrt(n))
          << at;
    }
    EXPECT_TRUE(TensorsMatch(y, Tester().Call("FFT", "", {{"input", x}}, 1)));
    EXPECT_TRUE(TensorsMatch(Tester().Call("IFFT", "", {{"input", y}}), x, 3e-6));
  });
}

TEST(FftTest, TransformsEveryShortLength) {
  for (int64_t n = 1; n <= 64; ++n) ExpectTransforms(19, n);
}

TEST(FftTest, TransformsLongLinesAndManyOfThem) {
  const struct {
    std::string_view name;
    int64_t lines;
    int64_t n;
  } cases[] = {
      {"the longest short line", 300, 160},
      {"fewer columns than lanes", 3, 162},
      {"powers of 7", 2, 343},
      {"several groups", 70, 1024},
      {"every radix", 3, 2520},
      {"many primes", 50, 509},
      {"a long power of 2", 1, 1 << 18},
      {"a long prime", 2, 100003},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    ExpectTransforms(c.lines, c.n);
  }
}

TEST(FftTest, StopsWhenCancelled) {
  Tester().ExpectStopsWhenCancelled("FFT", "input=complex64[4000037]:1");
}

}  // namespace
}  // namespace tensord::testing
