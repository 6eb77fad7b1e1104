// Execute and ExecuteGraph: receive, plan, admit, decode, run, stream.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "proto/attr_codec.h"
#include "proto/chunk_writer.h"
#include "proto/methods.h"
#include "server/rpc/handlers.h"
#include "server/rpc/receive.h"
#include "server/rpc/reply_cost.h"
#include "server/sessions/callable.h"

namespace tensord {
namespace {

Task<absl::Status> Stream(GrpcCall& call, ChunkWriter& chunks, Nanoseconds chunk_cost) {
  while (!chunks.done()) {
    CO_RETURN_IF_ERROR(co_await call.job().Compute(chunk_cost));
    call.outgoing() = chunks.Next();
    if (chunks.done()) break;
    const bool sent = co_await call.Write();
    if (!sent) co_return absl::CancelledError("the caller left");
  }
  co_return absl::OkStatus();
}

// Empties `request` and `callable` as soon as they have served.
template <class Message>
Task<absl::Status> RunAndReply(GrpcCall& call, Request<Message>& request, InputNames names,
                               Callable& callable) {
  Job& job = call.job();
  const v1::Encoding encoding = request.message->encoding();
  PendingInputs pending = {.request_bytes = request.wire_charge.bytes(),
                           .free_request = [&request] { request = Request<Message>(); }};
  pending.tensors.resize(names.size());
  for (const int position : callable.order()) {
    const v1::TensorProto& proto = request.message->inputs().at(std::string(names[position]));
    CO_ASSIGN_OR_RETURN(pending.tensors[position],
                        InspectInput(names[position], proto, request.message.payloads()));
  }
  CO_ASSIGN_OR_RETURN(Tensors outputs, co_await callable.Serve(pending, job));

  ChunkWriter chunks(encoding);
  Nanoseconds chunk_cost = 0;
  for (int i = 0; i < std::ssize(outputs); ++i) {
    chunk_cost = std::max(chunk_cost, ChunkCost(outputs[i], encoding));
    chunks.Add(callable.OutputName(i), std::move(outputs[i]));
  }
  callable = Callable();
  job.account()->Unreserve();
  co_return co_await Stream(call, chunks, chunk_cost);
}

}  // namespace

Task<absl::Status> HandleExecute(GrpcCall& call, const Backend& backend) {
  CO_ASSIGN_OR_RETURN(auto request, co_await Receive<v1::ExecuteRequest>(call, backend.limits));
  CO_ASSIGN_OR_RETURN(const Kernel* kernel, KernelOfCall(call, backend, request.message->kernel()));
  const auto names = SortedNames(request.message->inputs());
  CO_ASSIGN_OR_RETURN(Callable callable,
                      Callable::OfKernel(*kernel, DecodeAttrs(request.message->attrs()), names,
                                         Runs::kOnce, call.job()));
  co_return co_await RunAndReply(call, request, names, callable);
}

Task<absl::Status> HandleExecuteGraph(GrpcCall& call, const Backend& backend) {
  CO_ASSIGN_OR_RETURN(auto request,
                      co_await Receive<v1::ExecuteGraphRequest>(call, backend.limits));
  const auto names = SortedNames(request.message->inputs());
  Callable callable;
  if (request.message->has_graph()) {
    CO_ASSIGN_OR_RETURN(callable, co_await Callable::OfGraph(
                                      request.message->graph(), request.message.payloads(), names,
                                      Runs::kOnce, backend.registry, backend.models, call.job()));
  } else if (request.message->has_model()) {
    CO_ASSIGN_OR_RETURN(auto model, co_await ModelOfCall(call, backend, request.message->model()));
    CO_ASSIGN_OR_RETURN(callable, Callable::OfModel(std::move(model), names));
    call.AddHeader(kModelDigestHeader, callable.model()->digest);
  } else {
    co_return InvalidArgument("the request needs a graph or a model, and has neither");
  }
  co_return co_await RunAndReply(call, request, names, callable);
}

}  // namespace tensord
