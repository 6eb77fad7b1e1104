#include "server/scheduling/call.h"

#include <utility>

namespace tensord {

Detached Call::Run(Task<absl::Status> handler) {
  absl::Status status;
  {
    Task<absl::Status> running = std::move(handler);
    status = co_await running;
  }
  Conclude(std::move(status));
}

bool Call::Begin(Progress progress, std::coroutine_handle<> handle) {
  if (progress.wait == Wait::kWrite) {
    BeginWrite();
  } else {
    BeginRead();
  }
  std::unique_lock lock(mutex_);
  if (std::exchange(ended_early_, false)) return false;
  suspended_ = handle;
  progress_ = progress;
  job_.LeaveWorker();
  if (!status_.ok()) Interrupt(std::move(lock));
  return true;
}

void Call::OnTransferred(bool ok) {
  std::unique_lock lock(mutex_);
  if (farewell_awaits_ > 0) {
    if (--farewell_awaits_ == 0) SendStatusOnce(std::move(lock));
    return;
  }
  // After an abort the handler must end here: the transport may free the call once this returns.
  transferred_ = ok && status_.ok();
  progress_.wait = Wait::kNothing;
  const std::coroutine_handle<> handler = std::exchange(suspended_, nullptr);
  ended_early_ = !handler;
  lock.unlock();
  if (handler) handler.resume();
}

void Call::OnPeerGone(absl::Status reason) {
  {
    const std::lock_guard lock(mutex_);
    if (status_.ok() && !status_sent_) status_ = std::move(reason);
  }
  job_.Cancel();
}

Call::Progress Call::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void Call::Abort(absl::Status reason) {
  std::unique_lock lock(mutex_);
  // A result that is on its way whole is still a result, unless it has to be severed.
  if (status_.ok() && (!status_sent_ || progress_.wait == Wait::kFarewell)) {
    status_ = std::move(reason);
  }
  Interrupt(std::move(lock));
  job_.Cancel();
}

// Ends the transfer that the handler waits for. A handler that computes sees the job's
// cancellation.
void Call::Interrupt(std::unique_lock<std::mutex> lock) {
  switch (progress_.wait) {
    case Wait::kNothing:
      return;
    case Wait::kRequest:
    case Wait::kNextCommand:
      progress_.wait = Wait::kNothing;
      return SendStatusOnce(std::move(lock));
    case Wait::kWrite:
      progress_ = {Wait::kFarewell, Clock::now()};
      if (status_sent_) return;
      // The write goes on alone, so that the handler can free its memory now.
      farewell_awaits_ = 2;
      transferred_ = false;
      return job_.ResumeOnWorker(0, std::exchange(suspended_, nullptr));
    case Wait::kFarewell:
      return Sever();
  }
}

void Call::Conclude(absl::Status status) {
  job_.account()->Unreserve();
  std::unique_lock lock(mutex_);
  job_.meter().End(status_.ok() ? status : status_);
  if (farewell_awaits_ == 0) {
    if (status_.ok()) status_ = std::move(status);
    progress_ = {Wait::kWrite, Clock::now()};
  } else if (--farewell_awaits_ > 0) {
    return;
  }
  SendStatusOnce(std::move(lock));
}

void Call::SendStatusOnce(std::unique_lock<std::mutex> lock) {
  if (std::exchange(status_sent_, true)) return;
  const absl::Status status = status_;
  lock.unlock();
  SendStatus(status);
}

}  // namespace tensord
