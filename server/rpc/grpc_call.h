#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/server_context.h"
#include "grpcpp/support/byte_buffer.h"
#include "server/doors/backend.h"
#include "server/doors/reception.h"
#include "server/scheduling/call.h"

namespace tensord {

// One RPC of any kind, as a bidirectional stream of raw messages: so its handler decides when a
// request is read, and replies can borrow a tensor's memory.
class GrpcCall final : public Call, public grpc::ServerGenericBidiReactor {
 public:
  GrpcCall(grpc::CallbackServerContext& context, const Backend& backend, Tenure tenure);

  std::optional<std::string_view> Header(std::string_view name) const override;
  std::string PeerAddress() const override { return context_.peer(); }
  void AddHeader(const std::string& name, const std::string& value);

  // What Read gave.
  grpc::ByteBuffer& received() { return received_; }

  // What Write sends. What is left here when the handler ends with OK travels with the status.
  grpc::ByteBuffer& outgoing() { return outgoing_; }

 private:
  void BeginRead() override { StartRead(&received_); }
  void BeginWrite() override { StartWrite(&outgoing_); }
  void SendStatus(const absl::Status& status) override;
  void Sever() override { context_.TryCancel(); }

  void OnReadDone(bool ok) override { EndTransfer(ok); }
  void OnWriteDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override { reception_.Retire(*this); }
  void EndTransfer(bool ok);

  grpc::CallbackServerContext& context_;
  Reception& reception_;
  grpc::ByteBuffer received_;
  grpc::ByteBuffer outgoing_;
};

}  // namespace tensord
