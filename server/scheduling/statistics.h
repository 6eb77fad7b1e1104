#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

#include "absl/status/status.h"

namespace tensord {

using Clock = std::chrono::steady_clock;

// What a call spends its time on. kQueue is any wait for memory, a worker or a batch.
enum class Phase : uint8_t { kReceive, kQueue, kInput, kCompute, kOutput };

class PhaseTimes {
 public:
  Clock::duration& operator[](Phase phase) { return times_[static_cast<size_t>(phase)]; }
  Clock::duration operator[](Phase phase) const { return times_[static_cast<size_t>(phase)]; }

  PhaseTimes& operator+=(const PhaseTimes& other);
  Clock::duration total() const;

 private:
  std::array<Clock::duration, 5> times_ = {};
};

// Running totals of the calls of one version of a model. Thread-safe.
class Statistics {
 public:
  struct Totals {
    int64_t successes = 0;
    PhaseTimes times;  // Of those.
    int64_t rows = 0;

    // By a batch's rows, the rows that ran in batches of that size. A call counts for the largest
    // that it was part of. Large sizes are rounded down to a power of two.
    std::map<int64_t, int64_t> rows_by_batch;
    double batches = 0;

    std::map<absl::StatusCode, int64_t> failures;
    Clock::duration failed_time{};
    std::chrono::system_clock::time_point last_call;
  };

  Totals totals() const;
  int queued() const { return queued_.load(); }

 private:
  friend class Meter;

  mutable std::mutex mutex_;
  Totals totals_;
  std::atomic<int> queued_ = 0;
};

// Times one piece of work: a call, a request in a stream, or a session's command.
class Meter {
 public:
  // Forgets the last piece.
  void Restart() { *this = Meter(); }

  // The piece is then added to `statistics` when it ends.
  void CountIn(std::shared_ptr<Statistics> statistics) { statistics_ = std::move(statistics); }
  void NoteBatch(int64_t own_rows, int64_t all_rows);

  void Enter(Phase phase);

  // The time between these counts for Phase::kQueue.
  void Pause();
  void Resume();

  void End(const absl::Status& status);

  const PhaseTimes& times() const { return times_; }

 private:
  void Lap();

  Phase phase_ = Phase::kReceive;
  bool paused_ = false;
  Clock::time_point since_ = Clock::now();
  PhaseTimes times_;
  std::shared_ptr<Statistics> statistics_;
  int64_t own_rows_ = 1;
  int64_t all_rows_ = 1;
};

}  // namespace tensord
