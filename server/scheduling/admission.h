#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "kernels/core/memory_budget.h"
#include "kernels/core/thread_pool.h"
#include "server/scheduling/statistics.h"

namespace tensord {

// The memory budget, and the bounded queue of work that waits for a share of it. Thread-safe.
//
// Work is admitted in order of arrival, with three exceptions. Small work goes ahead if it fits.
// Work that holds memory already goes ahead, since it frees that when it ends. And work that cannot
// fit beside the resident tensors and models holds nobody up.
class Admission {
 public:
  struct Options {
    int64_t memory_limit = 0;
    int max_waiting = 0;
    Clock::duration timeout{};
  };

  struct Request {
    MemoryAccount* account = nullptr;
    int64_t bytes = 0;  // As for MemoryAccount::Reserve.
    const Cancellation* cancellation = nullptr;
  };

  explicit Admission(const Options& options);

  MemoryBudget& budget() { return budget_; }
  int waiting() const { return waiting_.load(); }

  // The answer, if it can be given without queueing: OK, or RESOURCE_EXHAUSTED.
  std::optional<absl::Status> TryNow(const Request& request);

  // Calls `answer` once, on any thread and perhaps before this returns. It must not block.
  void Enqueue(const Request& request, std::function<void(absl::Status)> answer);

  // Answers the requests that fit now, have been cancelled or have waited too long.
  void Review();

 private:
  struct Waiter {
    Request request;
    int64_t held = 0;  // What it keeps from others while it waits.
    Clock::time_point deadline;
    std::function<void(absl::Status)> answer;
    absl::Status status;
  };

  absl::Status CheckRoomInQueue(const Waiter& waiter) const;

  const Options options_;
  MemoryBudget budget_;
  std::atomic<int> waiting_ = 0;

  std::mutex mutex_;
  std::list<Waiter> waiters_;  // Those that hold memory come first.
};

}  // namespace tensord
