#include "client/cpp/client.h"

#include <iterator>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "client/cpp/connection.h"
#include "client/cpp/output_collector.h"
#include "client/cpp/session_stream.h"
#include "google/protobuf/empty.pb.h"
#include "google/protobuf/wrappers.pb.h"
#include "kernels/core/status_macros.h"
#include "proto/methods.h"
#include "proto/wire.h"
#include "proto/wire_writer.h"

namespace tensord::client {
namespace {

constexpr char kHealthMethod[] = "/grpc.health.v1.Health/Check";
constexpr int kServing = 1;

// The value of the first attempt that succeeds.
template <class T>
absl::StatusOr<T> Retry(Connection& connection, const Call& call,
                        absl::FunctionRef<absl::StatusOr<T>()> attempt) {
  absl::StatusOr<T> result;
  RETURN_IF_ERROR(connection.Retry(call, [&] {
    result = attempt();
    return result.status();
  }));
  return result;
}

template <class Response>
absl::StatusOr<Response> CallUnary(Connection& connection, const CallOptions& options,
                                   const char* method,
                                   const google::protobuf::MessageLite& request) {
  const Call call(options);
  Response response;
  const auto take = [&](const grpc::ByteBuffer& message) {
    const auto received = Received<Response>::Parse(message);
    if (received.ok()) response = **received;  // None of these messages holds a tensor.
    return BadAnswer(received.status());
  };
  RETURN_IF_ERROR(connection.Retry(
      call, [&] { return connection.Exchange(call, method, Serialize(request), take).status(); }));
  return response;
}

template <class T>
std::vector<T> ToVector(google::protobuf::RepeatedPtrField<T>& field) {
  return {std::make_move_iterator(field.begin()), std::make_move_iterator(field.end())};
}

absl::Status CheckInputs(const Named<Tensor>& inputs) {
  absl::flat_hash_set<std::string_view> names;
  for (const auto& [name, tensor] : inputs) {
    if (!tensor.has_value()) return InvalidArgument("input %s has no value", Quote(name));
    if (inputs.size() > 1 && !names.insert(name).second) {
      return InvalidArgument("input %s is given twice", Quote(name));
    }
  }
  return absl::OkStatus();
}

// An ExecuteRequest for a kernel, else an ExecuteGraphRequest.
grpc::ByteBuffer EncodeRequest(const v1::Command::Call& source, const Named<Tensor>& inputs) {
  WireWriter request;
  int inputs_field = v1::ExecuteGraphRequest::kInputsFieldNumber;
  int encoding_field = v1::ExecuteGraphRequest::kEncodingFieldNumber;
  if (source.has_graph()) {
    request.WriteMessage(v1::ExecuteGraphRequest::kGraphFieldNumber, source.graph());
  } else if (source.has_model()) {
    request.WriteString(v1::ExecuteGraphRequest::kModelFieldNumber, source.model());
  } else {
    request.WriteString(v1::ExecuteRequest::kKernelFieldNumber, source.kernel());
    if (source.has_attrs())
      request.WriteMessage(v1::ExecuteRequest::kAttrsFieldNumber, source.attrs());
    inputs_field = v1::ExecuteRequest::kInputsFieldNumber;
    encoding_field = v1::ExecuteRequest::kEncodingFieldNumber;
  }
  request.WriteInteger(encoding_field, v1::ENCODING_RAW);
  for (const auto& [name, tensor] : inputs) request.WriteNamedTensor(inputs_field, name, tensor);
  return request.Finish();
}

absl::StatusOr<Session> OpenOnce(const std::shared_ptr<Connection>& connection, const Call& call) {
  ASSIGN_OR_RETURN(const int64_t max_request_bytes, connection->MaxRequestBytes(call));
  Session session(std::make_unique<SessionStream>(connection, call, max_request_bytes));
  RETURN_IF_ERROR(session.Sync().status());
  return session;
}

absl::StatusOr<Outputs> ExecuteInSession(const std::shared_ptr<Connection>& connection,
                                         const Call& call, const Computation& computation,
                                         const Named<Tensor>& inputs) {
  ASSIGN_OR_RETURN(Session session, OpenOnce(connection, call));
  Named<TensorId> ids;
  for (const auto& [name, tensor] : inputs) ids.emplace_back(name, session.Put(tensor));
  ASSIGN_OR_RETURN(ResidentOutputs resident, session.Execute(computation, ids));
  for (const auto& [name, id] : ids) session.Release(id);

  Outputs outputs{.names = std::move(resident.names),
                  .model_digest = std::move(resident.model_digest)};
  for (TensorId id : resident.ids) {
    ASSIGN_OR_RETURN(outputs.tensors.emplace_back(), session.Read(id));
  }
  RETURN_IF_ERROR(session.Close());
  return outputs;
}

absl::StatusOr<Outputs> ExecuteInOneMessage(const Connection& connection, const Call& call,
                                            const char* method, const grpc::ByteBuffer& request) {
  OutputCollector collector(call);
  const auto take = [&](const grpc::ByteBuffer& message) {
    const auto chunk = Received<v1::OutputChunk>::Parse(message);
    return chunk.ok() ? collector.Add(**chunk, chunk->payloads()) : BadAnswer(chunk.status());
  };
  ASSIGN_OR_RETURN(std::string digest, connection.Exchange(call, method, request, take));
  ASSIGN_OR_RETURN(Outputs outputs, std::move(collector).Finish());
  outputs.model_digest = std::move(digest);
  return outputs;
}

}  // namespace

Client::Client(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {}

absl::StatusOr<Client> Client::Create(const ClientOptions& options) {
  ASSIGN_OR_RETURN(std::shared_ptr<Connection> connection, Connection::Make(options));
  return Client(std::move(connection));
}

const std::string& Client::address() const { return connection_->address(); }

absl::StatusOr<Outputs> Client::Execute(const Computation& computation, const Named<Tensor>& inputs,
                                        const CallOptions& options) const {
  RETURN_IF_ERROR(CheckInputs(inputs));
  if (!std::in_range<int32_t>(computation.proto().ByteSizeLong())) {
    return ResourceExhausted("a graph must be smaller than 2 GiB: give large tensors as inputs");
  }
  const Call call(options);
  const char* method = computation.proto().has_kernel() ? kExecuteMethod : kExecuteGraphMethod;
  const grpc::ByteBuffer request = EncodeRequest(computation.proto(), inputs);
  const auto bytes = static_cast<int64_t>(request.Length());
  return Retry<Outputs>(*connection_, call, [&]() -> absl::StatusOr<Outputs> {
    if (bytes > kSmallRequestBytes) {
      ASSIGN_OR_RETURN(const int64_t limit, connection_->MaxRequestBytes(call));
      if (bytes > limit) return ExecuteInSession(connection_, call, computation, inputs);
    }
    return ExecuteInOneMessage(*connection_, call, method, request);
  });
}

absl::StatusOr<Tensor> Client::Run(std::string kernel, const Named<Tensor>& inputs,
                                   const AttrMap& attrs, const CallOptions& options) const {
  ASSIGN_OR_RETURN(Outputs outputs,
                   Execute(Computation::Kernel(std::move(kernel), attrs), inputs, options));
  if (outputs.tensors.empty()) return InvalidArgument("the call has no outputs");
  return std::move(outputs.tensors.front());
}

absl::StatusOr<Session> Client::OpenSession(const CallOptions& options) const {
  const Call call(options);
  return Retry<Session>(*connection_, call, [&] { return OpenOnce(connection_, call); });
}

absl::StatusOr<std::vector<v1::KernelInfo>> Client::ListKernels(std::string_view name,
                                                                const CallOptions& options) const {
  v1::ListKernelsRequest request;
  request.set_name(std::string(name));
  ASSIGN_OR_RETURN(auto response, CallUnary<v1::ListKernelsResponse>(*connection_, options,
                                                                     kListKernelsMethod, request));
  return ToVector(*response.mutable_kernels());
}

absl::StatusOr<std::vector<v1::ModelInfo>> Client::ListModels(std::string_view name,
                                                              const CallOptions& options) const {
  ASSIGN_OR_RETURN(auto response, ListModelFolder(name, options));
  return ToVector(*response.mutable_models());
}

absl::StatusOr<v1::ListModelsResponse> Client::ListModelFolder(std::string_view name,
                                                               const CallOptions& options) const {
  v1::ListModelsRequest request;
  request.set_name(std::string(name));
  return CallUnary<v1::ListModelsResponse>(*connection_, options, kListModelsMethod, request);
}

absl::StatusOr<v1::ProfileModelResponse> Client::ProfileModel(
    const v1::ProfileModelRequest& request, const CallOptions& options) const {
  return CallUnary<v1::ProfileModelResponse>(*connection_, options, kProfileModelMethod, request);
}

absl::StatusOr<v1::GetServerInfoResponse> Client::GetServerInfo(const CallOptions& options) const {
  return CallUnary<v1::GetServerInfoResponse>(*connection_, options, kGetServerInfoMethod,
                                              v1::GetServerInfoRequest());
}

absl::StatusOr<bool> Client::IsServing(const CallOptions& options) const {
  // These two serialize as the health service's messages do. Linking health.proto instead would
  // clash with programs that link it themselves.
  using google::protobuf::Empty;
  using google::protobuf::Int32Value;
  ASSIGN_OR_RETURN(const auto status,
                   CallUnary<Int32Value>(*connection_, options, kHealthMethod, Empty()));
  return status.value() == kServing;
}

}  // namespace tensord::client
