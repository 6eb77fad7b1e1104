#include "server/scheduling/job.h"

#include <limits>
#include <memory>
#include <optional>
#include <utility>

#include "kernels/core/status_macros.h"
#include "server/scheduling/lookout.h"

namespace tensord {

Job::Job(ThreadPool& pool, Admission& admission, Tenure tenure, int64_t memory_cap)
    : admission_(admission),
      environment_{pool, cancellation_,
                   std::make_shared<MemoryAccount>(admission.budget(), memory_cap, tenure)} {}

void Job::Cancel() {
  cancellation_.Cancel();
  admission_.Review();
  environment_.pool.ExpediteCancelled();
}

void Job::ResumeOnWorker(Nanoseconds cost, std::coroutine_handle<> handle) {
  // Only a long task may outstay kMaxShortCost, because only it lets other calls by.
  allowance_ = cost <= kMaxShortCost ? kMaxShortCost : std::numeric_limits<Nanoseconds>::infinity();
  meter_.Pause();
  environment_.pool.Submit(cost, &cancellation_, [this, handle] {
    meter_.Resume();
    handle.resume();
  });
}

absl::Status Job::CheckCancelled() const {
  return cancellation_.cancelled() ? absl::CancelledError("the call was cancelled")
                                   : absl::OkStatus();
}

void Job::UntilAwaiter::await_suspend(std::coroutine_handle<> handle) {
  job_.meter_.Pause();
  KeepLookout(period_, [this, handle] {
    if (!job_.cancellation_.cancelled() && !condition_()) return false;
    job_.ResumeOnWorker(0, handle);
    return true;
  });
}

absl::Status Job::ComputeAwaiter::await_resume() {
  RETURN_IF_ERROR(job_.CheckCancelled());
  if (job_.allowance_ <= kMaxShortCost) {
    job_.allowance_ -= cost_;
  } else {
    job_.environment_.pool.Yield();
  }
  return absl::OkStatus();
}

Admission::Request Job::ReserveAwaiter::request() const {
  return {.account = job_.account().get(), .bytes = bytes_, .cancellation = &job_.cancellation_};
}

bool Job::ReserveAwaiter::await_ready() {
  std::optional<absl::Status> answer = job_.admission_.TryNow(request());
  if (!answer) return false;
  job_.answer_ = *std::move(answer);
  return true;
}

void Job::ReserveAwaiter::await_suspend(std::coroutine_handle<> handle) {
  job_.meter_.Pause();
  job_.admission_.Enqueue(request(), [&job = job_, handle](absl::Status answer) {
    job.answer_ = std::move(answer);
    // The answer comes from whoever freed memory, which may be deep inside a transport.
    job.ResumeOnWorker(0, handle);
  });
}

}  // namespace tensord
