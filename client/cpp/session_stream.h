#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include "absl/functional/function_ref.h"
#include "client/cpp/connection.h"
#include "grpcpp/completion_queue.h"
#include "grpcpp/generic/generic_stub.h"
#include "proto/payloads.h"
#include "proto/wire_writer.h"

namespace tensord::client {

// The stream of a session. It batches commands and matches replies to them. It reads whenever it
// waits, for the server stops taking commands while a reply is unread.
class SessionStream {
 public:
  // Returns whether the command is now fully answered. A failure ends the session.
  using ReplyHandler = absl::FunctionRef<absl::StatusOr<bool>(const v1::Reply&, const Payloads&)>;

  SessionStream(std::shared_ptr<Connection> connection, Call call, int64_t max_request_bytes);
  SessionStream(const SessionStream&) = delete;
  SessionStream& operator=(const SessionStream&) = delete;
  ~SessionStream();

  const Call& call() const { return call_; }

  // The most that the values in one command should take.
  int64_t chunk_bytes() const { return chunk_bytes_; }

  // Queues a Command whose field `kind` holds what `write` writes. Returns the command's number.
  // `large_bytes` bounds the parts of the command that can be large.
  uint64_t Send(int kind, int64_t large_bytes, absl::FunctionRef<void(WireWriter&)> write);

  // Waits until the batch has left.
  void Flush();

  // Waits for the answer to the last command. Fails with its error, or with the stream's.
  absl::Status Await(ReplyHandler handler);

  // Whether the stream, or this command or a later one, is known to have failed.
  bool FailedSince(uint64_t command) const { return !ended_.ok() || after_last_failure_ > command; }

  // The first error, since this was last called, of a command that was not awaited.
  absl::Status TakeUnawaitedError() { return std::exchange(unawaited_error_, absl::OkStatus()); }

  // Lets the server finish the commands and end the stream.
  absl::Status Close();

  // Ends the session: from now on everything fails with `reason`, unless it has ended already.
  void Abort(absl::Status reason);

 private:
  struct Awaited {
    ReplyHandler handler;
    std::optional<absl::Status> outcome;
  };

  void StartWrite();
  void AwaitWrite();
  void HandleNextEvent();
  absl::Status HandleResponse();
  absl::Status HandleReply(const v1::Reply& reply, const Payloads& payloads);

  const std::shared_ptr<Connection> connection_;
  const Call call_;
  const int64_t max_request_bytes_;
  const int64_t chunk_bytes_;
  grpc::CompletionQueue queue_;
  Attempt attempt_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;

  // Each is true while its operation is under way, and its address is the operation's tag.
  bool writing_ = false;
  bool reading_ = false;
  bool finishing_ = false;

  WireWriter batch_;
  uint64_t commands_ = 0;
  grpc::ByteBuffer response_;
  Awaited* awaited_ = nullptr;
  uint64_t after_last_failure_ = 0;
  absl::Status unawaited_error_;
  grpc::Status final_status_;
  absl::Status ended_;  // Why the session has ended; OK while it lasts.
};

}  // namespace tensord::client
