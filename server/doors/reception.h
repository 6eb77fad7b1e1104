#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "server/host/metrics.h"
#include "server/host/token.h"
#include "server/scheduling/call.h"
#include "server/scheduling/supervisor.h"

namespace spdlog {
class logger;
}  // namespace spdlog

namespace tensord {

enum class Access : uint8_t { kOpen, kWithToken };

// The beginning and the end of every call, whichever door it comes through. Thread-safe.
class Reception {
 public:
  // `token` is null if none is needed, and `metrics` if none are kept.
  Reception(Supervisor& supervisor, BearerToken* token, Metrics* metrics, bool access_log);

  bool asks_for_token() const { return token_ != nullptr; }

  // Runs `handler`, which is the call's own, if the caller may call.
  void Serve(std::unique_ptr<Call> call, Access access, Task<absl::Status> handler);

  // Counts and deletes a call that its transport is done with.
  void Retire(Call& call);

 private:
  Task<absl::Status> Guard(Call& call, Task<absl::Status> handler);

  Supervisor& supervisor_;
  BearerToken* const token_;
  Metrics* const metrics_;
  std::shared_ptr<spdlog::logger> access_log_;
};

// The message of `status`, short enough for gRPC, and valid UTF-8.
std::string MessageForCaller(const absl::Status& status);

inline constexpr char kTimingHeader[] = "server-timing";

// For kTimingHeader. Empty unless the call ran a model or is traced: it would slow the smallest.
std::string TimingOf(Call& call);

}  // namespace tensord
