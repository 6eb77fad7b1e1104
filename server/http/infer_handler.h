#pragma once

#include "server/http/http_call.h"
#include "server/http/routes.h"

namespace tensord::http {

// Runs the model or the kernel that `match` names. Either way a body is JSON, which the raw bytes
// of tensors may follow.
Task<absl::Status> HandleInfer(HttpCall& call, const Backend& backend, const RouteMatch& match);

}  // namespace tensord::http
