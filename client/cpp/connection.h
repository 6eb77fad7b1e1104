// What every call of a client shares: the channel, the headers and the rule for trying again.

#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <string>

#include "absl/functional/function_ref.h"
#include "client/cpp/options.h"
#include "grpcpp/channel.h"
#include "grpcpp/client_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "kernels/core/status.h"

namespace tensord::client {

// Any server takes a request of this size, and needs no notice of it.
inline constexpr int64_t kSmallRequestBytes = int64_t{32} << 10;

// The options of a call that has begun.
struct Call {
  explicit Call(const CallOptions& options);

  void Report(const Progress& progress) const {
    if (options.on_progress) options.on_progress(progress);
  }

  CallOptions options;
  std::chrono::system_clock::time_point deadline = std::chrono::system_clock::time_point::max();
};

// Thread-safe.
class Connection {
 public:
  static absl::StatusOr<std::shared_ptr<Connection>> Make(const ClientOptions& options);

  Connection(std::string address, std::shared_ptr<grpc::Channel> channel,
             const ClientOptions& options);

  const std::string& address() const { return address_; }
  const std::shared_ptr<grpc::Channel>& channel() const { return channel_; }

  // Calls `attempt` until it succeeds, fails for good, or the attempts or the time run out.
  absl::Status Retry(const Call& call, absl::FunctionRef<absl::Status()> attempt);

  // Sends one request once, and hands over each message of the answer. Returns the digest of the
  // model that answered, if any.
  absl::StatusOr<std::string> Exchange(
      const Call& call, const char* method, const grpc::ByteBuffer& request,
      absl::FunctionRef<absl::Status(const grpc::ByteBuffer&)> on_message) const;

  // The largest request message that the server takes. Asks once, unless it has been forgotten.
  absl::StatusOr<int64_t> MaxRequestBytes(const Call& call);

 private:
  friend class Attempt;

  const std::string address_;
  const std::shared_ptr<grpc::Channel> channel_;
  const std::string authorization_;
  const int max_attempts_;
  mutable std::atomic<bool> ever_reached_ = false;
  std::atomic<int64_t> max_request_bytes_ = 0;
};

// The context of one RPC, with its deadline, headers and cancellation.
class Attempt {
 public:
  // No message of the RPC may be larger than `request_bytes`.
  Attempt(const Connection& connection, const Call& call, int64_t request_bytes);

  grpc::ClientContext& context() { return context_; }

 private:
  struct Canceller {
    void operator()() const { context->TryCancel(); }
    grpc::ClientContext* context;
  };

  grpc::ClientContext context_;
  std::stop_callback<Canceller> on_stop_;
};

absl::Status FromGrpc(const grpc::Status& status);

// For an answer that breaks the protocol. OK stays OK.
absl::Status BadAnswer(const absl::Status& cause);

}  // namespace tensord::client
