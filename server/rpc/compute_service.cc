#include "server/rpc/compute_service.h"

#include <memory>
#include <string_view>
#include <utility>

#include "grpcpp/impl/codegen/server_callback_handlers.h"
#include "proto/methods.h"
#include "server/rpc/supervisor.h"
#include "spdlog/spdlog.h"

namespace tensord {

ComputeService::ComputeService(const Backend& backend, BearerToken* token, Metrics& metrics)
    : backend_(backend), token_(token), metrics_(metrics) {
  Register(kExecuteMethod, HandleExecute);
  Register(kExecuteGraphMethod, HandleExecuteGraph);
  Register(kSessionMethod, HandleSession, Job::Kind::kSession);
  Register(kListKernelsMethod, HandleListKernels);
  Register(kListModelsMethod, HandleListModels);
  Register(kGetServerInfoMethod, HandleGetServerInfo);
}

void ComputeService::Register(const char* path, Handler handler, Job::Kind kind) {
  std::string_view method = path;
  method.remove_prefix(method.rfind('/') + 1);
  const int64_t memory_cap = kind == Job::Kind::kSession ? backend_.limits.session_memory_limit
                                                         : backend_.limits.memory_limit;
  const auto start = [=, this](grpc::CallbackServerContext* context) {
    auto owned = std::make_unique<Call>(*context, method, kind, backend_.pool, backend_.admission,
                                        memory_cap, [this](Call& call) { Retire(call); });
    Call* const call = owned.get();
    backend_.supervisor.Add(std::move(owned));
    call->Run(Serve(*call, handler));
    return call;
  };
  // The service takes ownership of both.
  AddMethod(new grpc::internal::RpcServiceMethod(path, grpc::internal::RpcMethod::BIDI_STREAMING,
                                                 nullptr));
  MarkMethodRawCallback(
      methods_++,
      new grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(start));
}

Task<absl::Status> ComputeService::Serve(Call& call, Handler handler) {
  if (token_ != nullptr) {
    CO_RETURN_IF_ERROR(token_->Check(call.Header(kAuthorizationHeader).value_or("")));
  }
  co_return co_await handler(call, backend_);
}

void ComputeService::Retire(Call& call) {
  const absl::Duration latency = absl::FromChrono(Clock::now() - call.start());
  const absl::StatusCode code = call.status().code();
  metrics_.RecordCall(call.method(), call.kernel(), code, latency);
  // Not the error's message, which may quote a tensor's values.
  if (spdlog::should_log(spdlog::level::debug)) {
    spdlog::debug("{}({}) {} in {}", call.method(), call.kernel(), absl::StatusCodeToString(code),
                  absl::FormatDuration(latency));
  }
  backend_.supervisor.Delete(call);
}

}  // namespace tensord
