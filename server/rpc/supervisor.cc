#include "server/rpc/supervisor.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "server/engine/model_store.h"

namespace tensord {
namespace {

// Loopback delivers some tens of megabytes in this time.
constexpr std::chrono::milliseconds kTick(10);

// Deadlines are in seconds, so the walk over all calls need not happen on every tick.
constexpr int kTicksPerReview = 10;

// After this long without a call, memory that is kept for reuse goes back to the system.
constexpr std::chrono::seconds kIdleTime(3);

}  // namespace

Supervisor::Supervisor(const Limits& limits, Admission& admission, const ModelStore& models,
                       MemoryGuard& guard)
    : limits_(limits), admission_(admission), models_(models), guard_(guard), thread_([this] {
        Watch();
      }) {}

Supervisor::~Supervisor() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Supervisor::Add(std::unique_ptr<Call> call) {
  const std::lock_guard lock(mutex_);
  if (call->job().kind() == Job::Kind::kSession) ++sessions_;
  Call* const key = call.get();
  calls_.emplace(key, std::move(call));
  ++arrivals_;
  if (std::exchange(asleep_, false)) wake_.notify_one();
}

void Supervisor::Delete(Call& call) {
  std::unique_ptr<Call> ended;  // Freed outside the lock.
  const std::lock_guard lock(mutex_);
  if (call.job().kind() == Job::Kind::kSession) --sessions_;
  ended = std::move(calls_.extract(&call).mapped());
  if (calls_.empty()) emptied_.notify_all();
}

int Supervisor::calls() const {
  const std::lock_guard lock(mutex_);
  return static_cast<int>(calls_.size()) - sessions_;
}

int Supervisor::sessions() const {
  const std::lock_guard lock(mutex_);
  return sessions_;
}

bool Supervisor::WaitForCalls(Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_until(lock, deadline, [this] { return calls_.empty(); });
}

void Supervisor::AbortAll(const absl::Status& reason) {
  const std::lock_guard lock(mutex_);
  for (const auto& [call, owner] : calls_) call->Abort(reason);
}

void Supervisor::Watch() {
  std::unique_lock lock(mutex_);
  uint64_t arrivals_seen = 0;
  Clock::time_point last_busy = Clock::now();
  for (int tick = 0; !stopping_; tick = (tick + 1) % kTicksPerReview) {
    wake_.wait_for(lock, kTick);
    if (std::exchange(arrivals_seen, arrivals_) != arrivals_ || !calls_.empty()) {
      last_busy = Clock::now();
    }
    if (tick == 0) EndOverdueCalls();

    lock.unlock();
    admission_.Review();
    const MemoryGuard::Pressure pressure = guard_.Relieve();
    const bool idle = Clock::now() - last_busy > kIdleTime;
    if (idle) MemoryGuard::ReturnFreeMemory();
    lock.lock();

    if (pressure != MemoryGuard::Pressure::kNone) {
      ShedUnadmittedCalls(/*admitted_too=*/pressure == MemoryGuard::Pressure::kLasting);
    } else if (idle && arrivals_seen == arrivals_) {
      asleep_ = true;
      wake_.wait(lock, [this] { return !asleep_ || stopping_; });
    }
  }
}

void Supervisor::EndOverdueCalls() {
  const Clock::time_point now = Clock::now();
  int64_t resident_bytes = models_.bytes();
  for (const auto& [call, owner] : calls_) {
    if (call->job().kind() == Job::Kind::kSession) resident_bytes += call->job().account()->held();
    const Call::Progress progress = call->progress();
    if (progress.wait == Call::Wait::kNothing) continue;
    const bool between_commands = progress.wait == Call::Wait::kNextCommand;
    const absl::Duration limit =
        between_commands ? limits_.session_idle_timeout : limits_.stall_timeout;
    if (absl::FromChrono(now - progress.since) < limit) continue;
    const std::string time = absl::FormatDuration(limit);
    call->Abort(absl::DeadlineExceededError(
        between_commands ? "the session was idle for " + time + " (--session_idle_timeout)"
                         : "a message took over " + time + " to travel (--stall_timeout)"));
  }
  admission_.set_resident_bytes(resident_bytes);
}

// The budget cannot see a request until it has arrived whole, so those that are still arriving or
// queued are what swelled the process. The younger half goes, and the next tick tells if that did.
void Supervisor::ShedUnadmittedCalls(bool admitted_too) {
  // Small requests have arrived by then.
  const Clock::time_point old_enough = Clock::now() - kTick;
  std::vector<Call*> suspects;
  for (const auto& [call, owner] : calls_) {
    if (call->job().kind() == Job::Kind::kSession || call->start() > old_enough) continue;
    const bool arriving = call->progress().wait == Call::Wait::kRequest &&
                          (admitted_too || call->job().account()->held() == 0);
    if (arriving || (admitted_too && call->job().waits_for_memory())) suspects.push_back(call);
  }
  std::sort(suspects.begin(), suspects.end(),
            [](const Call* a, const Call* b) { return a->start() > b->start(); });
  suspects.resize(admitted_too ? (suspects.size() + 1) / 2 : suspects.size() / 2);
  for (Call* call : suspects) {
    call->Abort(Unavailable("the server is busy: too many large requests are arriving at once"));
  }
}

}  // namespace tensord
