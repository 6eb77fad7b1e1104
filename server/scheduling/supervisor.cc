#include "server/scheduling/supervisor.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace tensord {
namespace {

// Loopback delivers some tens of megabytes in this time.
constexpr std::chrono::milliseconds kTick(10);

// Deadlines are in seconds, so the walk over all calls need not happen on every tick.
constexpr int kTicksPerReview = 10;

// After this long without a call, memory that is kept for reuse goes back to the system.
constexpr std::chrono::seconds kIdleTime(3);

constexpr int64_t kMaxFarewellBytes = 8 << 20;

}  // namespace

Supervisor::Supervisor(const Timeouts& timeouts, Admission& admission, Process* process)
    : timeouts_(timeouts), admission_(admission), process_(process), thread_([this] { Watch(); }) {}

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
  if (call->job().tenure() == Tenure::kSession) ++sessions_;
  Call* const key = call.get();
  calls_.emplace(key, std::move(call));
  ++arrivals_;
  if (std::exchange(asleep_, false)) wake_.notify_one();
}

void Supervisor::Delete(Call& call) {
  std::unique_ptr<Call> ended;  // Freed outside the lock.
  const std::lock_guard lock(mutex_);
  if (call.job().tenure() == Tenure::kSession) --sessions_;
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
  Clock::duration nap = kTick;
  bool idle = false;
  for (int tick = 0; !stopping_; tick = (tick + 1) % kTicksPerReview) {
    wake_.wait_for(lock, nap);
    if (std::exchange(arrivals_seen, arrivals_) != arrivals_ || !calls_.empty()) {
      last_busy = Clock::now();
    }
    if (tick == 0) EndOverdueCalls();

    lock.unlock();
    admission_.Review();
    const bool was_idle = std::exchange(idle, Clock::now() - last_busy > kIdleTime);
    auto pressure = Process::Pressure::kNone;
    Clock::duration to_spare = kIdleTime;
    if (process_ != nullptr) {
      pressure = process_->Relieve();
      if (idle && !was_idle) process_->Rest();
      if (idle) to_spare = process_->TimeToSpare();
    }
    lock.lock();

    if (pressure != Process::Pressure::kNone) Shed(pressure);
    asleep_ = idle && arrivals_seen == arrivals_ && to_spare > kTick;
    nap = asleep_ ? to_spare : kTick;
  }
}

void Supervisor::EndOverdueCalls() {
  const Clock::time_point now = Clock::now();
  for (const auto& [call, owner] : calls_) {
    const auto [wait, since] = call->progress();
    const absl::Duration limit = wait == Call::Wait::kNextCommand ? timeouts_.session_idle
                                 : wait == Call::Wait::kFarewell  ? timeouts_.farewell
                                                                  : timeouts_.stall;
    // A whole reply in one message is too much to keep for a peer that has stalled once already.
    const bool hoards = wait == Call::Wait::kFarewell && now - since > std::chrono::seconds(1) &&
                        call->job().account()->charged() > kMaxFarewellBytes;
    if (wait == Call::Wait::kNothing || (absl::FromChrono(now - since) < limit && !hoards))
      continue;
    const std::string time = absl::FormatDuration(limit);
    call->Abort(absl::DeadlineExceededError(
        wait == Call::Wait::kNextCommand
            ? "the session was idle for " + time + " (--session_idle_timeout)"
            : "a message took over " + time + " to travel (--stall_timeout)"));
  }
}

// The budget cannot see a request until it has arrived whole, so those that are still arriving are
// what swelled the process. The younger half goes, and the next tick tells if that did. One that
// announced its size and was admitted is no suspect: if it lied, the transport's cap ends it.
void Supervisor::Shed(Process::Pressure pressure) {
  // Small requests have arrived by then.
  const Clock::time_point old_enough = Clock::now() - kTick;
  const bool lasting = pressure == Process::Pressure::kLasting;
  std::vector<Call*> suspects;
  for (const auto& [call, owner] : calls_) {
    const auto [wait, since] = call->progress();
    const bool arriving = wait == Call::Wait::kRequest && since <= old_enough;
    const bool uncounted = arriving && call->job().account()->held() == 0;
    if (uncounted || (wait == Call::Wait::kFarewell && lasting)) suspects.push_back(call);
  }
  std::ranges::sort(suspects, std::greater(), &Call::start);
  suspects.resize((suspects.size() + (lasting ? 1 : 0)) / 2);
  for (Call* call : suspects) {
    call->Abort(Unavailable("the server is busy: too many large requests are arriving at once"));
  }
}

}  // namespace tensord
