#pragma once

#include <coroutine>
#include <cstdint>

#include "kernels/core/run_context.h"
#include "kernels/core/thread_pool.h"
#include "server/scheduling/admission.h"

namespace tensord {

// One call's or session's claim on memory and workers. One coroutine at a time awaits it.
class Job {
 public:
  class ComputeAwaiter {
   public:
    ComputeAwaiter(Job& job, Nanoseconds cost) : job_(job), cost_(cost) {}
    bool await_ready() const { return job_.CanAfford(cost_); }
    void await_suspend(std::coroutine_handle<> handle) { job_.ResumeOnWorker(cost_, handle); }
    absl::Status await_resume();

   private:
    Job& job_;
    const Nanoseconds cost_;
  };

  class ReserveAwaiter {
   public:
    ReserveAwaiter(Job& job, int64_t bytes) : job_(job), bytes_(bytes) {}
    bool await_ready();
    void await_suspend(std::coroutine_handle<> handle);
    absl::Status await_resume() { return std::move(job_.answer_); }

   private:
    Admission::Request request() const;

    Job& job_;
    const int64_t bytes_;
  };

  class UntilAwaiter {
   public:
    UntilAwaiter(Job& job, absl::FunctionRef<bool()> condition, Clock::duration period)
        : job_(job), condition_(condition), period_(period) {}
    bool await_ready() const { return condition_(); }
    void await_suspend(std::coroutine_handle<> handle);
    absl::Status await_resume() const { return job_.CheckCancelled(); }

   private:
    Job& job_;
    const absl::FunctionRef<bool()> condition_;
    const Clock::duration period_;
  };

  Job(ThreadPool& pool, Admission& admission, Tenure tenure, int64_t memory_cap);

  Tenure tenure() const { return account()->tenure(); }
  const Environment& environment() const { return environment_; }
  const AccountPtr& account() const { return environment_.account; }
  Meter& meter() { return meter_; }

  // Continues on a thread that may spend `cost`: this one, if the work costs less than a hand-over
  // or this is a worker with the time to spare. Gives CANCELLED if the job has been cancelled.
  ComputeAwaiter Compute(Nanoseconds cost) { return {*this, cost}; }
  bool CanAfford(Nanoseconds cost) const { return cost <= allowance_; }

  // Says that the coroutine goes on in a transport's thread, which must stay free for other calls.
  void LeaveWorker() { allowance_ = kHandOverCost; }

  // Reserves `bytes` beyond what is charged, waiting for them if need be; see Admission.
  ReserveAwaiter Reserve(int64_t bytes) { return {*this, bytes}; }

  // Waits until `condition` holds or the job is cancelled; see KeepLookout.
  UntilAwaiter Until(absl::FunctionRef<bool()> condition,
                     Clock::duration period = std::chrono::milliseconds(10)) {
    return {*this, condition, period};
  }

  // For a coroutine that is suspended, from any thread.
  void ResumeOnWorker(Nanoseconds cost, std::coroutine_handle<> handle);

  // Thread-safe.
  void Cancel();

 private:
  absl::Status CheckCancelled() const;

  Admission& admission_;
  Cancellation cancellation_;
  const Environment environment_;
  Nanoseconds allowance_ = kHandOverCost;
  absl::Status answer_;
  Meter meter_;
};

}  // namespace tensord
