#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>

#include "kernels/core/memory_budget.h"
#include "server/scheduling/supervisor.h"

namespace tensord {

// Keeps the process's resident memory near the limit. The budget alone cannot: a transport buffers
// a message before it shows its size, and allocators keep what is freed. A thread that maps a large
// block waits until the process has room for it, so a process should have only one guard.
class MemoryGuard final : public Supervisor::Process {
 public:
  struct Transport {
    std::function<int()> connections;  // Thread-safe.
    std::function<void(int64_t bytes)> limit_buffers;
  };

  // Tunes the allocators, so call it before threads start.
  static void TuneAllocators(int64_t memory_limit, int workers);

  MemoryGuard(int64_t memory_limit, Transport transport);
  ~MemoryGuard() override;

  // If the process is too large this gives back free memory, and says whether calls have to go as
  // well. If even that does not help, it squeezes the transport's buffers.
  Pressure Relieve() override;
  void Rest() override;
  Clock::duration TimeToSpare() const override;

 private:
  // Above the first the process is too large. Above the second there is no time to be gentle.
  int64_t HighWater() const;
  int64_t FloodMark() const;

  bool TooLarge() const;

  // For how long the process has been too large, if it is. Thread-safe.
  std::optional<Clock::duration> TimeOver();

  void AwaitRoom();
  void Squeeze(bool harder);

  const int64_t memory_limit_;
  const Transport transport_;
  std::atomic<Clock::time_point> over_since_ = Clock::time_point::max();
  int64_t cap_ = kNoCap;  // Of the transport's buffers.
};

}  // namespace tensord
