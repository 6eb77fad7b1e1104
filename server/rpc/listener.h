// The gRPC server and its transport's settings.

#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "grpcpp/resource_quota.h"
#include "grpcpp/server.h"
#include "server/options.h"

namespace tensord {

struct Listener {
  std::unique_ptr<grpc::Server> server;
  std::string address;  // With the port that was bound.
};

// Serves `service`, health and reflection on options.listen.
absl::StatusOr<Listener> StartListener(const Options& options, grpc::Service& service,
                                       const grpc::ResourceQuota& quota);

// Whether only this machine can reach `address`.
bool IsLocal(std::string_view address);

// HOST:PORT with another port.
std::string WithPort(std::string_view address, int port);

}  // namespace tensord
