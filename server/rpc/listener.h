// The gRPC server and its transport's settings.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "absl/status/statusor.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server.h"
#include "grpcpp/server_builder.h"
#include "server/host/acceptor.h"
#include "server/options.h"

namespace tensord {

class Listener {
 public:
  // Serves `services`, health and reflection. `certificates` is null for plaintext.
  absl::Status Start(const Limits& limits, const Certificates* certificates,
                     std::span<const std::unique_ptr<grpc::Service>> services);
  grpc::Server& server() { return *server_; }

  void Accept(ListeningSockets sockets, DescriptorRange range);
  void StopAccepting();

  // Waits for the calls in flight.
  void Stop();

  // Thread-safe.
  int connections() const { return accepting_ ? acceptor_->connections() : 0; }

  // Bounds gRPC's own buffers. Past that, it cancels streams at random. Thread-safe.
  void LimitBuffers(int64_t bytes) { quota_.Resize(bytes); }

 private:
  grpc::ResourceQuota quota_;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> intake_;
  std::unique_ptr<grpc::Server> server_;
  std::optional<Acceptor> acceptor_;
  std::atomic<bool> accepting_ = false;
};

}  // namespace tensord
