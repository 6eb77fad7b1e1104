#include "server/scheduling/batcher.h"

#include <algorithm>
#include <cmath>

namespace tensord {
namespace {

// One batch keeps about this many workers busy.
constexpr int kWorkersPerBatch = 4;

constexpr std::chrono::microseconds kShortestLook(50);
constexpr std::chrono::microseconds kLongestLook(2000);

}  // namespace

struct Batcher::Rider : Batch::Member {
  Rider(Execution& execution, int64_t rows, Job& job)
      : Member(execution, rows), job(job), cost(execution.invocation().cost()) {}

  void Wake() const { job.ResumeOnWorker(cost, suspended); }

  Job& job;
  const Nanoseconds cost;
  const Clock::time_point arrival = Clock::now();
  std::coroutine_handle<> suspended;
  Batch* drives = nullptr;
};

// Goes on once the rider drives a batch, or has left one.
class Batcher::Boarding : public std::suspend_always {
 public:
  Boarding(Batcher& batcher, Rider& rider) : batcher_(batcher), rider_(rider) {}

  bool await_suspend(std::coroutine_handle<> handle) {
    const std::lock_guard lock(batcher_.mutex_);
    if (batcher_.idle_.empty()) {
      rider_.suspended = handle;
      rider_.job.meter().Pause();
      batcher_.waiting_.push_back(&rider_);
      return true;
    }
    rider_.drives = batcher_.idle_.back();
    batcher_.idle_.pop_back();
    return false;
  }

 private:
  Batcher& batcher_;
  Rider& rider_;
};

// Those who wait for company must find each other, so they have one batch.
Batcher::Batcher(const Options& options)
    : options_(options),
      batches_(options.delay.count() > 0 ? 1 : CeilDiv(options.workers, kWorkersPerBatch)) {
  for (Batch& batch : batches_) idle_.push_back(&batch);
}

bool Batcher::Takes(const Invocation& invocation) const {
  return Batch::Pays(invocation) ||
         (options_.delay.count() > 0 && std::isfinite(invocation.binding->cost));
}

Task<absl::StatusOr<int64_t>> Batcher::Run(Execution& execution, int64_t rows, Job& job) {
  Rider rider(execution, rows, job);
  co_await Boarding(*this, rider);
  if (rider.drives != nullptr) {
    if (rider.drives->members().empty()) {
      const auto may_start = [&] {
        const std::lock_guard lock(mutex_);
        int64_t all_rows = rows;
        for (const Rider* other : waiting_) all_rows += other->rows();
        return all_rows >= options_.enough_rows || Clock::now() >= rider.arrival + options_.delay;
      };
      if (options_.delay.count() > 0) {
        const auto period =
            std::clamp<Clock::duration>(options_.delay / 8, kShortestLook, kLongestLook);
        (co_await job.Until(may_start, period)).IgnoreError();  // The batch sees a cancellation.
        (co_await job.Compute(rider.cost)).IgnoreError();
      }
      rider.drives->Add(rider);
    }
    Drive(rider);
  }
  CO_RETURN_IF_ERROR(rider.status());
  co_return rider.company();
}

void Batcher::Drive(Rider& driver) {
  Batch& batch = *driver.drives;
  const Cancellation never;
  const Environment environment = {driver.job.environment().pool, never, driver.job.account()};
  for (bool arrived = false; !arrived;) {
    std::vector<Rider*> leaving;
    Admit(batch, leaving);
    for (Batch::Member* member : batch.Advance(environment)) {
      leaving.push_back(static_cast<Rider*>(member));
    }
    arrived = std::erase(leaving, &driver) > 0;
    if (arrived) HandOver(batch);
    for (const Rider* rider : leaving) rider->Wake();
  }
}

// One that was cancelled while it waited finds that out by itself.
void Batcher::Admit(Batch& batch, std::vector<Rider*>& cancelled) {
  const std::lock_guard lock(mutex_);
  std::erase_if(waiting_, [&](Rider* rider) {
    if (rider->job.environment().cancellation.cancelled()) cancelled.push_back(rider);
    return !cancelled.empty() && cancelled.back() == rider;
  });
  for (; !waiting_.empty() && batch.HasRoomFor(*waiting_.front()); waiting_.pop_front()) {
    waiting_.front()->job.meter().Resume();
    batch.Add(*waiting_.front());
  }
}

void Batcher::HandOver(Batch& batch) {
  Rider* next = nullptr;
  if (!batch.members().empty()) {
    next = static_cast<Rider*>(batch.members().front());
  } else {
    const std::lock_guard lock(mutex_);
    if (waiting_.empty()) return idle_.push_back(&batch);
    next = waiting_.front();
    waiting_.pop_front();
  }
  next->drives = &batch;
  next->Wake();
}

}  // namespace tensord
