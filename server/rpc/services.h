#pragma once

#include <memory>
#include <vector>

#include "grpcpp/impl/service_type.h"
#include "server/doors/backend.h"

namespace tensord {

inline constexpr char kInferenceService[] = "inference.GRPCInferenceService";

// tensord.v1.Compute and kInferenceService. `backend` must outlive them.
std::vector<std::unique_ptr<grpc::Service>> MakeServices(const Backend& backend);

}  // namespace tensord
