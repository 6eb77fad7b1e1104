#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "absl/time/time.h"
#include "server/scheduling/admission.h"
#include "server/scheduling/call.h"

namespace tensord {

// Owns the calls in flight, and a thread that ends those which stall, idle or swell the process.
// While nobody calls, the thread wakes only as often as the process needs. Thread-safe.
class Supervisor {
 public:
  // The process's memory, as the supervisor's thread sees it.
  class Process {
   public:
    // For how long the process has been too large.
    enum class Pressure : uint8_t { kNone, kNew, kLasting };

    virtual ~Process() = default;

    // Called often while there are calls, and after each TimeToSpare while there are none.
    virtual Pressure Relieve() = 0;

    // Called when there have been none for a while.
    virtual void Rest() = 0;

    // The least time in which it could grow too large without a call: a transport serves some
    // methods itself, and buffers their messages too.
    virtual Clock::duration TimeToSpare() const = 0;
  };

  struct Timeouts {
    absl::Duration stall;
    absl::Duration session_idle;
    absl::Duration farewell;  // How long a peer that was cut off has to come and learn why.
  };

  // `process` may be null.
  Supervisor(const Timeouts& timeouts, Admission& admission, Process* process);
  ~Supervisor();

  void Add(std::unique_ptr<Call> call);
  void Delete(Call& call);

  int calls() const;
  int sessions() const;

  // Whether the last call ended before `deadline`.
  bool WaitForCalls(Clock::time_point deadline);

  void AbortAll(const absl::Status& reason);

 private:
  void Watch();
  void EndOverdueCalls();
  void Shed(Process::Pressure pressure);

  const Timeouts timeouts_;
  Admission& admission_;
  Process* const process_;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::condition_variable emptied_;
  absl::flat_hash_map<Call*, std::unique_ptr<Call>> calls_;
  int sessions_ = 0;
  uint64_t arrivals_ = 0;
  bool asleep_ = false;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace tensord
