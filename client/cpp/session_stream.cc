#include "client/cpp/session_stream.h"

#include <algorithm>

#include "kernels/core/status_macros.h"
#include "proto/methods.h"
#include "proto/wire.h"

namespace tensord::client {
namespace {

// Large enough to spread the cost of a message, and small enough that the server starts early.
constexpr int64_t kBatchBytes = kSmallRequestBytes / 2;

}  // namespace

SessionStream::SessionStream(std::shared_ptr<Connection> connection, Call call,
                             int64_t max_request_bytes)
    : connection_(std::move(connection)),
      call_(std::move(call)),
      max_request_bytes_(max_request_bytes),
      chunk_bytes_(std::min(kChunkBytes, max_request_bytes / 2)),
      // A session cannot know its largest message beforehand, so it declares none.
      attempt_(*connection_, call_, /*request_bytes=*/0),
      stream_(grpc::GenericStub(connection_->channel())
                  .PrepareCall(&attempt_.context(), kSessionMethod, &queue_)) {
  writing_ = true;
  stream_->StartCall(&writing_);
  reading_ = true;
  stream_->Read(&response_, &reading_);
}

SessionStream::~SessionStream() {
  Abort(absl::CancelledError());
  while (writing_ || reading_ || finishing_) HandleNextEvent();
  queue_.Shutdown();
  void* tag = nullptr;
  bool ok = false;
  queue_.Next(&tag, &ok);  // gRPC wants to see a queue drained.
}

uint64_t SessionStream::Send(int kind, int64_t large_bytes,
                             absl::FunctionRef<void(WireWriter&)> write) {
  if (large_bytes > max_request_bytes_) {
    Abort(ResourceExhausted("a command of %s is more than the server takes in one message, %s",
                            FormatBytes(large_bytes), FormatBytes(max_request_bytes_)));
  }
  if (batch_.size() + large_bytes > kBatchBytes) StartWrite();
  if (ended_.ok()) {
    batch_.Open(v1::SessionRequest::kCommandsFieldNumber);
    batch_.Open(kind);
    write(batch_);
    batch_.Close();
    batch_.Close();
  }
  if (batch_.size() > kBatchBytes) StartWrite();
  return commands_++;
}

void SessionStream::StartWrite() {
  if (batch_.size() == 0) return;
  const grpc::ByteBuffer request = batch_.Finish();
  AwaitWrite();
  if (!ended_.ok() || !reading_) return;
  writing_ = true;
  stream_->Write(request, &writing_);
}

void SessionStream::AwaitWrite() {
  while (writing_) HandleNextEvent();
}

void SessionStream::Flush() {
  StartWrite();
  AwaitWrite();
}

absl::Status SessionStream::Await(ReplyHandler handler) {
  Awaited awaited{handler};
  awaited_ = &awaited;
  StartWrite();
  while (!awaited.outcome && ended_.ok()) HandleNextEvent();
  awaited_ = nullptr;
  return awaited.outcome.value_or(ended_);
}

absl::Status SessionStream::Close() {
  Flush();
  RETURN_IF_ERROR(ended_);
  if (reading_) {
    writing_ = true;
    stream_->WritesDone(&writing_);
  }
  while (ended_.ok()) HandleNextEvent();
  RETURN_IF_ERROR(FromGrpc(final_status_));
  return TakeUnawaitedError();
}

void SessionStream::Abort(absl::Status reason) {
  if (!ended_.ok()) return;
  ended_ = std::move(reason);
  attempt_.context().TryCancel();
}

void SessionStream::HandleNextEvent() {
  void* tag = nullptr;
  bool ok = false;
  queue_.Next(&tag, &ok);
  *static_cast<bool*>(tag) = false;

  if (tag == &reading_ && ok) {
    if (absl::Status handled = HandleResponse(); !handled.ok()) Abort(std::move(handled));
    reading_ = true;
    stream_->Read(&response_, &reading_);
  } else if (tag == &reading_) {
    finishing_ = true;
    stream_->Finish(&final_status_, &finishing_);
  } else if (tag == &finishing_) {
    ended_.Update(FromGrpc(final_status_));
    ended_.Update(absl::FailedPreconditionError("the session is closed"));
  }
  // A write fails only on a broken stream, and then the read fails too.
}

absl::Status SessionStream::HandleResponse() {
  if (!ended_.ok()) return absl::OkStatus();
  const auto response = Received<v1::SessionResponse>::Parse(response_);
  response_.Clear();
  RETURN_IF_ERROR(BadAnswer(response.status()));
  for (const v1::Reply& reply : (*response)->replies()) {
    RETURN_IF_ERROR(HandleReply(reply, response->payloads()));
  }
  return absl::OkStatus();
}

absl::Status SessionStream::HandleReply(const v1::Reply& reply, const Payloads& payloads) {
  const bool awaited =
      awaited_ != nullptr && !awaited_->outcome && reply.command() + 1 == commands_;
  if (reply.has_error()) {
    if (reply.error().code() == 0) return BadAnswer(InvalidArgument("an error has no code"));
    absl::Status error(static_cast<absl::StatusCode>(reply.error().code()),
                       reply.error().message());
    after_last_failure_ = reply.command() + 1;
    if (awaited) {
      awaited_->outcome = std::move(error);
    } else {
      unawaited_error_.Update(error);
    }
    return absl::OkStatus();
  }
  if (!awaited) return BadAnswer(InvalidArgument("command %d needs no reply", reply.command()));
  ASSIGN_OR_RETURN(const bool answered, awaited_->handler(reply, payloads));
  if (answered) awaited_->outcome = absl::OkStatus();
  return absl::OkStatus();
}

}  // namespace tensord::client
