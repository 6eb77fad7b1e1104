// The RPCs that are no Query. Each gives the status that its call ends with.

#pragma once

#include "server/doors/backend.h"
#include "server/rpc/grpc_call.h"
#include "server/scheduling/task.h"

namespace tensord {

// Of tensord.v1.Compute.
Task<absl::Status> HandleExecute(GrpcCall& call, const Backend& backend);
Task<absl::Status> HandleExecuteGraph(GrpcCall& call, const Backend& backend);
Task<absl::Status> HandleSession(GrpcCall& call, const Backend& backend);
Task<absl::Status> HandleProfileModel(GrpcCall& call, const Backend& backend);

// Of inference.GRPCInferenceService.
Task<absl::Status> HandleModelInfer(GrpcCall& call, const Backend& backend);
Task<absl::Status> HandleModelStreamInfer(GrpcCall& call, const Backend& backend);

}  // namespace tensord
