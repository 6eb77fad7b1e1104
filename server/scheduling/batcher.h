#pragma once

#include <coroutine>
#include <cstdint>
#include <deque>
#include <mutex>
#include <vector>

#include "server/engine/run/batch.h"
#include "server/scheduling/job.h"
#include "server/scheduling/task.h"

namespace tensord {

// Puts the calls of one model that wait at the same time into batches. Thread-safe.
//
// It has no thread. A call that finds a batch idle drives it, for all who join, until its own part
// is done; then the call that has waited longest takes over. So a lone call never waits, and a
// flood of calls takes its turn at the workers as a few calls would.
class Batcher {
 public:
  struct Options {
    int workers = 1;

    // How long the first call waits for company, unless `enough_rows` have come.
    Clock::duration delay{};
    int64_t enough_rows = 0;
  };

  explicit Batcher(const Options& options);

  bool Takes(const Invocation& invocation) const;

  // Takes `execution` past its last shared pass. Gives the rows of its batch.
  Task<absl::StatusOr<int64_t>> Run(Execution& execution, int64_t rows, Job& job);

 private:
  struct Rider;
  class Boarding;

  void Drive(Rider& driver);
  void Admit(Batch& batch, std::vector<Rider*>& cancelled);
  void HandOver(Batch& batch);

  const Options options_;
  std::vector<Batch> batches_;

  std::mutex mutex_;
  std::vector<Batch*> idle_;
  std::deque<Rider*> waiting_;
};

}  // namespace tensord
