#pragma once

#include <cstdint>

#include "proto/chunk_writer.h"
#include "proto/wire_writer.h"
#include "server/rpc/grpc_call.h"

namespace tensord {

// Gathers a session's replies into messages.
class Outbox {
 public:
  explicit Outbox(GrpcCall& call) : call_(call) {}

  void Add(const v1::Reply& reply) {
    message_.WriteMessage(v1::SessionResponse::kRepliesFieldNumber, reply);
  }

  void AddDraining() {
    v1::SessionResponse response;
    response.set_draining(true);
    message_.WriteFields(response);
  }

  void AddNextChunk(uint64_t command, ChunkWriter& chunks) {
    chunks.WriteNextReply(command, message_);
  }

  bool empty() const { return message_.size() == 0; }

  // One more chunk still leaves a message far below gRPC's default limit of 4 MB.
  bool full() const { return message_.size() >= kChunkBytes / 4; }

  // Gives false if the stream is broken, and the session must then end without waiting again.
  Task<bool> Flush() {
    if (!empty() && !broken_) {
      call_.outgoing() = message_.Finish();
      const bool sent = co_await call_.Write();
      broken_ = !sent;
    }
    co_return !broken_;
  }

  bool broken() const { return broken_; }

 private:
  GrpcCall& call_;
  WireWriter message_;
  bool broken_ = false;
};

}  // namespace tensord
