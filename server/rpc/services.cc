#include "server/rpc/services.h"

#include <deque>
#include <functional>
#include <span>
#include <string>
#include <utility>

#include "grpcpp/generic/async_generic_service.h"
#include "proto/methods.h"
#include "proto/wire.h"
#include "server/inference/queries.h"
#include "server/rpc/catalog.h"
#include "server/rpc/handlers.h"

namespace tensord {
namespace {

Task<absl::Status> Answer(GrpcCall& call, const Backend& backend, const Query& query) {
  const bool arrived = co_await call.Read(Call::Wait::kRequest);
  if (!arrived) co_return InvalidArgument("the call ended without a request message");
  if (call.received().Length() > Query::kMaxRequestBytes) {
    co_return InvalidArgument("this request may take at most %s, got %s",
                              FormatBytes(Query::kMaxRequestBytes),
                              FormatBytes(call.received().Length()));
  }
  CO_ASSIGN_OR_RETURN(const auto request,
                      ReceivedMessage::Parse(*query.request, call.received(), nullptr));
  const std::unique_ptr<Query::Message> response(query.response->New());
  CO_RETURN_IF_ERROR(co_await query.answer(request.message(), backend, *response, call.job()));
  call.outgoing() = Serialize(*response);
  co_return absl::OkStatus();
}

// Serves every method as a bidirectional stream. On the wire nothing changes, but gRPC would read
// the whole request of any other kind of method before the token and the budget could be checked.
class StreamingService final : public grpc::Service {
 public:
  using Handler = std::function<Task<absl::Status>(GrpcCall&, const Backend&)>;

  StreamingService(const char* name, const Backend& backend, std::span<const Query> queries)
      : name_(name), backend_(backend) {
    for (const Query& query : queries) {
      Add(
          query.name,
          [&query](GrpcCall& call, const Backend& backend) { return Answer(call, backend, query); },
          Tenure::kCall, query.access);
    }
  }

  // This is what gRPC's generated code does for a raw callback method.
  void Add(std::string_view method, Handler handler, Tenure tenure = Tenure::kCall,
           Access access = Access::kWithToken) {
    const auto start = [=, this,
                        handler = std::move(handler)](grpc::CallbackServerContext* context) {
      auto owned = std::make_unique<GrpcCall>(*context, backend_, tenure);
      GrpcCall* const call = owned.get();
      call->subject().method = method;
      backend_.reception.Serve(std::move(owned), access, handler(*call, backend_));
      return call;
    };
    const std::string& path = paths_.emplace_back(absl::StrFormat("/%s/%s", name_, method));
    AddMethod(new grpc::internal::RpcServiceMethod(
        path.c_str(), grpc::internal::RpcMethod::BIDI_STREAMING, nullptr));
    MarkMethodRawCallback(
        static_cast<int>(paths_.size()) - 1,
        new grpc::internal::CallbackBidiHandler<grpc::ByteBuffer, grpc::ByteBuffer>(start));
  }

 private:
  const char* const name_;
  const Backend& backend_;
  std::deque<std::string> paths_;
};

}  // namespace

std::vector<std::unique_ptr<grpc::Service>> MakeServices(const Backend& backend) {
  auto compute = std::make_unique<StreamingService>(kComputeService, backend, ComputeQueries());
  compute->Add("Execute", HandleExecute);
  compute->Add("ExecuteGraph", HandleExecuteGraph);
  compute->Add("Session", HandleSession, Tenure::kSession);
  compute->Add("ProfileModel", HandleProfileModel);

  auto inference =
      std::make_unique<StreamingService>(kInferenceService, backend, InferenceQueries());
  inference->Add("ModelInfer", HandleModelInfer);
  inference->Add("ModelStreamInfer", HandleModelStreamInfer);

  std::vector<std::unique_ptr<grpc::Service>> services;
  services.push_back(std::move(compute));
  services.push_back(std::move(inference));
  return services;
}

}  // namespace tensord
