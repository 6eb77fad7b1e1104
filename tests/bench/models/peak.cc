// `peak THREADS` prints how many float32 operations so many cores can do in a second, and how many
// bytes they can read from memory.

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

// For each instruction set, from here on.
#include "kernels/core/simd.h"

HWY_BEFORE_NAMESPACE();
namespace tensord::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::ScalableTag<float> d;
constexpr int kChains = 12;

// Each gives how much it did, and leaves a result in `data`.
double Multiply(float* data, int64_t count) {
  hn::Vec<decltype(d)> sums[kChains];
  for (int i = 0; i < kChains; ++i) sums[i] = hn::Set(d, data[i]);
  const auto factor = hn::Set(d, data[kChains]);
  for (int64_t step = 0; step < count / 8; ++step) {
#pragma GCC unroll 12
    for (auto& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  for (int i = 0; i < kChains; ++i) data[i] = hn::GetLane(sums[i]);
  return 2.0 * kChains * hn::Lanes(d) * static_cast<double>(count) / 8;
}

double Read(float* data, int64_t count) {
  constexpr int kStreams = 4;
  auto bits = hn::Zero(d);
  for (int64_t i = 0; i < count / kStreams; i += hn::Lanes(d)) {
#pragma GCC unroll 4
    for (int stream = 0; stream < kStreams; ++stream)
      bits = hn::Or(bits, hn::LoadU(d, data + stream * count / kStreams + i));
  }
  data[0] = hn::GetLane(bits);
  return static_cast<double>(count) * sizeof(float);
}

}  // namespace
}  // namespace tensord::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensord {
namespace {

double BestRate(double (*work)(float*, int64_t), int threads) {
  std::vector<std::vector<float>> data(threads, std::vector<float>((64 << 20) + 1024, 0.5));
  std::vector<double> done(threads);
  double best = 0;
  for (int round = 0; round < 7; ++round) {
    const auto start = std::chrono::steady_clock::now();
    std::vector<std::jthread> running;
    for (int i = 0; i < threads; ++i)
      running.emplace_back([&, i] { done[i] = work(data[i].data(), std::ssize(data[i])); });
    running.clear();
    best = std::max(
        best, threads * done[0] /
                  std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

void Print(int threads) {
  std::printf("{\"operations\": %g, \"bytes\": %g}\n",
              BestRate(TENSORD_DISPATCH(Multiply), threads),
              BestRate(TENSORD_DISPATCH(Read), threads));
}

}  // namespace
}  // namespace tensord

int main(int argc, char** argv) { tensord::Print(argc > 1 ? std::stoi(argv[1]) : 1); }
#endif
