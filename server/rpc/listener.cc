#include "server/rpc/listener.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/security/server_credentials.h"
#include "server/rpc/health.pb.h"

namespace tensord {
namespace {

// A peer that vanished is noticed within this and kPeerTimeout. One that only pauses, as a program
// does while its event loop is busy, has kPeerTimeout to come back.
constexpr int kKeepaliveMs = 20'000;

constexpr int kMinClientPingIntervalMs = 5'000;
constexpr int kHandshakeTimeoutMs = 20'000;
constexpr int kFrameBytes = 4 << 20;
constexpr unsigned kCertificateRefreshSeconds = 1;

// What a call may send before it is read. All that may wait take a sixteenth of the limit so.
int WindowBytes(const Limits& limits) {
  const int64_t share = limits.memory_limit / 16 / std::max(limits.max_queued_calls, 1);
  return static_cast<int>(std::clamp<int64_t>(share, 64 << 10, 4 << 20));
}

std::shared_ptr<grpc::ServerCredentials> MakeCredentials(const Certificates* certificates) {
  if (certificates == nullptr) return grpc::InsecureServerCredentials();
  const TlsFiles files = certificates->copies();
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          files.key, files.cert, files.client_ca, kCertificateRefreshSeconds));
  options.watch_identity_key_cert_pairs();
  if (!files.client_ca.empty()) {
    options.watch_root_certs();
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  return grpc::experimental::TlsServerCredentials(options);
}

void ConfigureTransport(const Limits& limits, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits.max_request_size));
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, kHandshakeTimeoutMs);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);

  // The probe would widen every stream's window, so that calls which wait their turn could send
  // megabytes each. A call that is being read gets a wide window without it.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, WindowBytes(limits));
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_FRAME_SIZE, kFrameBytes);

  // A compressed request would be inflated before any limit applies.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);

  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  const int timeout = std::chrono::milliseconds(kPeerTimeout).count();
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, timeout);
  builder.AddChannelArgument("grpc.http2.ping_timeout_ms", timeout);  // Its name since gRPC 1.59.
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS,
                             kMinClientPingIntervalMs);

  // With no grace period set, streams outlive their connection's age. The largest int means never.
  const int64_t age = std::min<int64_t>(absl::ToInt64Milliseconds(limits.max_connection_age),
                                        std::numeric_limits<int>::max());
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS, static_cast<int>(age));
}

}  // namespace

absl::Status Listener::Start(const Limits& limits, const Certificates* certificates,
                             std::span<const std::unique_ptr<grpc::Service>> services) {
  grpc::EnableDefaultHealthCheckService(true);
  // Reflection knows only what is linked in.
  (void)grpc::health::v1::HealthCheckRequest::descriptor();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  grpc::ServerBuilder builder;
  intake_ = builder.experimental().AddExternalConnectionAcceptor(
      grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
      MakeCredentials(certificates));
  for (const auto& service : services) builder.RegisterService(service.get());
  builder.SetResourceQuota(quota_);
  ConfigureTransport(limits, builder);
  server_ = builder.BuildAndStart();
  if (server_ == nullptr) return absl::UnavailableError("gRPC did not start");
  return absl::OkStatus();
}

void Listener::Accept(ListeningSockets sockets, DescriptorRange range) {
  // Current gRPC drops a connection that names no listening socket. Any of them will do.
  const int listening = sockets.sockets.front().get();
  acceptor_.emplace(std::move(sockets), range, [this, listening](Descriptor connection) {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
    parameters.listener_fd = listening;
    parameters.fd = connection.Release();
    intake_->HandleNewConnection(&parameters);
  });
  accepting_ = true;
}

void Listener::StopAccepting() {
  if (acceptor_) acceptor_->Stop();
}

void Listener::Stop() {
  StopAccepting();
  server_.reset();
}

}  // namespace tensord
