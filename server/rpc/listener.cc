#include "server/rpc/listener.h"

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "grpcpp/ext/proto_server_reflection_plugin.h"
#include "grpcpp/health_check_service_interface.h"
#include "grpcpp/server_builder.h"
#include "health.pb.h"
#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

constexpr std::string_view kUnixScheme = "unix:";

// A peer that vanished is noticed within the sum of these.
constexpr int kKeepaliveMs = 20'000;
constexpr int kKeepaliveTimeoutMs = 20'000;

constexpr int kMinClientPingIntervalMs = 5'000;

// gRPC replaces a socket file without asking whether a server answers on it.
absl::Status CheckSocketFree(std::string_view path) {
  sockaddr_un name{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(name.sun_path)) {
    return InvalidArgument("--listen needs a socket path of 1 to %d bytes, got %s",
                           sizeof(name.sun_path) - 1, Quote(path));
  }
  path.copy(name.sun_path, path.size());
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  const bool answered = connect(probe, reinterpret_cast<sockaddr*>(&name), sizeof(name)) == 0;
  close(probe);
  if (!answered) return absl::OkStatus();
  return Unavailable("cannot listen on unix:%s: the socket is in use by another server", path);
}

absl::Status CheckAddress(std::string_view address) {
  if (address.starts_with(kUnixScheme)) return CheckSocketFree(address.substr(kUnixScheme.size()));
  const size_t colon = address.rfind(':');
  int port = -1;
  if (colon == 0 || colon == std::string_view::npos ||
      !absl::SimpleAtoi(ToAbsl(address.substr(colon + 1)), &port) || port < 0 || port > 65535) {
    return InvalidArgument("--listen must be HOST:PORT or unix:PATH, got %s", Quote(address));
  }
  return absl::OkStatus();
}

void ConfigureTransport(const Limits& limits, grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits.max_request_size));
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);

  // The probe speeds up large uploads by widening every stream's window, so it also lets calls that
  // wait on a shared connection send megabytes each before they are admitted.
  constexpr int64_t kMinMemoryForProbe = int64_t{2} << 30;
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE,
                             limits.memory_limit >= kMinMemoryForProbe ? 1 : 0);

  // A compressed request would be inflated before any limit applies.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);

  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, kKeepaliveMs);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, kKeepaliveTimeoutMs);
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

absl::StatusOr<Listener> StartListener(const Options& options, grpc::Service& service,
                                       const grpc::ResourceQuota& quota) {
  RETURN_IF_ERROR(CheckAddress(options.listen));
  ASSIGN_OR_RETURN(const auto credentials, MakeServerCredentials(options.tls));

  grpc::EnableDefaultHealthCheckService(true);
  grpc::health::v1::HealthCheckRequest::descriptor();  // Reflection knows only what is linked in.
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(options.listen, credentials, &port);
  builder.RegisterService(&service);
  builder.SetResourceQuota(quota);
  ConfigureTransport(options.limits, builder);
  Listener listener{.server = builder.BuildAndStart(), .address = options.listen};
  if (listener.server == nullptr) {
    return Unavailable(
        "cannot listen on %s: the address is in use, or this process may not bind it",
        options.listen);
  }
  if (!options.listen.starts_with(kUnixScheme)) listener.address = WithPort(options.listen, port);
  return listener;
}

bool IsLocal(std::string_view address) {
  return address.starts_with(kUnixScheme) || address.starts_with("localhost:") ||
         address.starts_with("127.") || address.starts_with("[::1]:");
}

std::string WithPort(std::string_view address, int port) {
  return absl::StrCat(ToAbsl(address.substr(0, address.rfind(':'))), ":", port);
}

}  // namespace tensord
