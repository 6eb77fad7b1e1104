#include "server/host/memory_guard.h"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "kernels/core/block_allocator.h"
#include "kernels/core/mapped_pages.h"
#include "server/host/resources.h"

namespace tensord {
namespace {

constexpr int64_t kMiB = 1 << 20;

// What the budget does not count: code and stacks, and each open connection, with TLS.
constexpr int64_t kBaseBytes = 48 * kMiB;
constexpr int64_t kConnectionBytes = 128 << 10;

// More than a network delivers.
constexpr int64_t kMostBytesPerMillisecond = 8 * kMiB;

// For how long the process may be too large before the next measure is taken. After the last, a
// new block waits no longer.
constexpr std::chrono::milliseconds kTimeUntilLasting(20);
constexpr std::chrono::milliseconds kTimeUntilSqueeze(500);
constexpr std::chrono::milliseconds kTimeUntilHopeless(1500);

constexpr std::chrono::milliseconds kRoomPollTime(2);

bool FitsUnder(int64_t bytes) { return UntouchedPagesFit(bytes - ResidentBytes()); }

void ReturnFreeMemory() {
  TrimBlockCache();
  malloc_trim(0);
}

}  // namespace

void MemoryGuard::TuneAllocators(int64_t memory_limit, int workers) {
  SetBlockCacheCapacity(memory_limit / 8);
  // gRPC receives into the heap. Left alone, glibc returns that after every large request, and the
  // next one pays for the page faults again. Only the first arena can be trimmed to its end.
  mallopt(M_TRIM_THRESHOLD, static_cast<int>(std::min(memory_limit / 8, 256 * kMiB)));
  mallopt(M_MMAP_THRESHOLD, 4 * kMiB);
  mallopt(M_ARENA_MAX, 1 + workers / 4);
}

MemoryGuard::MemoryGuard(int64_t memory_limit, Transport transport)
    : memory_limit_(memory_limit), transport_(std::move(transport)) {
  SetMappingGate([this] { AwaitRoom(); });
}

MemoryGuard::~MemoryGuard() { SetMappingGate(nullptr); }

void MemoryGuard::Rest() { ReturnFreeMemory(); }

Clock::duration MemoryGuard::TimeToSpare() const {
  const int64_t room = FloodMark() - ResidentBytes();
  return std::chrono::milliseconds(std::min<int64_t>(room / kMostBytesPerMillisecond, 60'000));
}

int64_t MemoryGuard::HighWater() const {
  return memory_limit_ + memory_limit_ / 16 + kBaseBytes +
         transport_.connections() * kConnectionBytes;
}

int64_t MemoryGuard::FloodMark() const { return HighWater() + memory_limit_ / 16 + 16 * kMiB; }

bool MemoryGuard::TooLarge() const {
  // Counting the connections takes long if there are many.
  if (FitsUnder(memory_limit_ + kBaseBytes)) return false;
  const int64_t high_water = HighWater();
  if (FitsUnder(high_water)) return false;
  ReturnFreeMemory();
  return !FitsUnder(high_water);
}

std::optional<Clock::duration> MemoryGuard::TimeOver() {
  Clock::time_point since = Clock::time_point::max();
  if (!TooLarge()) {
    over_since_ = since;
    return std::nullopt;
  }
  const Clock::time_point now = Clock::now();
  return over_since_.compare_exchange_strong(since, now) ? Clock::duration() : now - since;
}

void MemoryGuard::AwaitRoom() {
  while (TimeOver().value_or(kTimeUntilHopeless) < kTimeUntilHopeless) {
    std::this_thread::sleep_for(kRoomPollTime);
  }
}

// gRPC frees its spare buffers and closes idle connections, and then ends streams at random, until
// it is under the cap. That starts at its share of the process, which holds all admitted requests.
void MemoryGuard::Squeeze(bool harder) {
  const int64_t share = HighWater() - kBaseBytes - LargeMappedBytes();
  cap_ = std::max(std::min(harder ? cap_ / 2 : cap_, share), 16 * kMiB);
  transport_.limit_buffers(cap_);
}

// Squeezing comes last. Even a generous cap would close connections, since gRPC counts tens of
// megabytes of buffers that it has not touched.
Supervisor::Process::Pressure MemoryGuard::Relieve() {
  const std::optional<Clock::duration> time = TimeOver();
  if (!time) {
    if (std::exchange(cap_, kNoCap) != kNoCap) transport_.limit_buffers(kNoCap);
    return Pressure::kNone;
  }
  const bool far_over = ResidentBytes() > FloodMark();
  if (far_over || *time >= kTimeUntilSqueeze) Squeeze(far_over || *time >= 2 * kTimeUntilSqueeze);
  return *time >= kTimeUntilLasting ? Pressure::kLasting : Pressure::kNew;
}

}  // namespace tensord
