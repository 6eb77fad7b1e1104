#pragma once

#include <coroutine>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "server/scheduling/job.h"
#include "server/scheduling/task.h"

namespace tensord {

// One call or session, whichever door it came through: a handler that reads and writes messages,
// and that any thread may end. A door derives from this to supply the transport.
class Call {
 public:
  // What the call waits for its peer to do.
  enum class Wait : uint8_t {
    kNothing,
    kRequest,
    kNextCommand,
    kWrite,
    kFarewell,  // The call is over, and its status stands behind a message that is not yet taken.
  };

  struct Progress {
    Wait wait = Wait::kNothing;
    Clock::time_point since;
  };

  // Gives whether the message went through.
  class Transfer {
   public:
    Transfer(Call& call, Progress progress) : call_(call), progress_(progress) {}
    static bool await_ready() { return false; }
    bool await_suspend(std::coroutine_handle<> handle) { return call_.Begin(progress_, handle); }
    bool await_resume() const { return call_.transferred_; }

   private:
    Call& call_;
    const Progress progress_;
  };

  // For metrics and the access log.
  struct Subject {
    std::string_view method;  // These two outlive the call.
    std::string_view kernel;
    std::string model;  // One that the server has.
  };

  Call(ThreadPool& pool, Admission& admission, Tenure tenure, int64_t memory_cap)
      : job_(pool, admission, tenure, memory_cap) {}
  virtual ~Call() = default;

  // Runs `handler`, and ends the call with its status.
  Detached Run(Task<absl::Status> handler);

  // For the handler, which must end without another transfer once one has failed.

  Job& job() { return job_; }
  Subject& subject() { return subject_; }

  // Of the request. `name` is in lower case.
  virtual std::optional<std::string_view> Header(std::string_view name) const = 0;
  virtual std::string PeerAddress() const = 0;

  // `wait` is kRequest or kNextCommand. Fails at the end of the client's stream too. Its time limit
  // counts from `since`.
  Transfer Read(Wait wait, Clock::time_point since = Clock::now()) {
    return {*this, {wait, since}};
  }
  Transfer Write() { return {*this, {Wait::kWrite, Clock::now()}}; }

  // For any thread.

  Progress progress() const;
  Clock::time_point start() const { return start_; }

  // Ends the handler soon, and the call with `reason`. A call that has been ended so, and whose
  // peer still does not read, is severed by another Abort.
  void Abort(absl::Status reason);

  // Once the transport is done with the call.
  const absl::Status& status() const { return status_; }

 protected:
  // The transport reports these, from any thread.
  void OnTransferred(bool ok);
  void OnPeerGone(absl::Status reason);

 private:
  // Each of these is answered by one OnTransferred.
  virtual void BeginRead() = 0;
  virtual void BeginWrite() = 0;

  // Called once, with no write under way; a read that is under way then fails. Once that is
  // reported, the transport may delete the call.
  virtual void SendStatus(const absl::Status& status) = 0;

  // Makes what is under way fail, later and without a word to the peer.
  virtual void Sever() = 0;

  // False if the transfer has ended already.
  bool Begin(Progress progress, std::coroutine_handle<> handle);
  void Interrupt(std::unique_lock<std::mutex> lock);
  void Conclude(absl::Status status);
  void SendStatusOnce(std::unique_lock<std::mutex> lock);

  const Clock::time_point start_ = Clock::now();
  Job job_;
  Subject subject_;
  bool transferred_ = false;

  mutable std::mutex mutex_;  // Guards the rest.
  Progress progress_;
  std::coroutine_handle<> suspended_;
  bool ended_early_ = false;  // The transfer ended before the handler could be suspended.
  int farewell_awaits_ = 0;   // Of the handler's end and that of the write which it abandoned.
  bool status_sent_ = false;
  absl::Status status_;  // Once it is an error, it stays.
};

}  // namespace tensord
