#include "server/rpc/callable.h"

#include <numeric>
#include <utility>

#include "proto/attr_codec.h"
#include "server/engine/graph_codec.h"

namespace tensord {
namespace {

// To decode a node, and again to plan it.
constexpr Nanoseconds kNodeCost = 2e3;

absl::StatusOr<KernelCall> MakeCall(const Kernel& kernel, const google::protobuf::Struct& attrs,
                                    InputNames names) {
  ASSIGN_OR_RETURN(AttrMap given, DecodeAttrs(attrs));
  return KernelCall::Make(kernel, names, std::move(given));
}

}  // namespace

Callable::Callable(Graph graph, const Job& job) : order_(graph.inputs.size()) {
  std::iota(order_.begin(), order_.end(), 0);
  function_ = std::make_shared<Function>(std::make_shared<Graph>(std::move(graph)), job.account());
}

absl::StatusOr<Callable> Callable::OfKernel(const Kernel& kernel,
                                            const google::protobuf::Struct& attrs, InputNames names,
                                            const Job& job) {
  absl::StatusOr<KernelCall> call = MakeCall(kernel, attrs, names);
  if (!call.ok()) return WithContext(call.status(), kernel.name);
  return Callable(Graph::OfCall(std::make_shared<KernelCall>(*std::move(call))), job);
}

Task<absl::StatusOr<Callable>> Callable::OfGraph(const v1::Graph& graph, const Payloads& payloads,
                                                 InputNames names, const Registry& registry,
                                                 Job& job) {
  const int64_t bytes = GraphBytes(graph, payloads);
  CO_RETURN_IF_ERROR(co_await job.Reserve(bytes));
  CO_RETURN_IF_ERROR(co_await job.Compute(CopyCost(bytes) + graph.nodes_size() * kNodeCost));
  CO_ASSIGN_OR_RETURN(Graph decoded,
                      DecodeGraph(graph, payloads, names, registry, job.environment()));
  co_return Callable(std::move(decoded), job);
}

absl::StatusOr<Callable> Callable::OfModel(const ModelStore& models, std::string_view name,
                                           InputNames names) {
  Callable callable;
  ASSIGN_OR_RETURN(callable.model_, models.Find(name));
  callable.function_ = callable.model_->function;
  ASSIGN_OR_RETURN(callable.order_, callable.function_->Bind(names));
  return callable;
}

Task<absl::StatusOr<std::shared_ptr<const Program>>> Callable::Plan(
    std::span<const TensorSpec> inputs, Job& job) const {
  std::shared_ptr<const Program> cached = function_->Find(inputs);
  if (cached != nullptr) co_return cached;
  const auto nodes = static_cast<double>(function_->graph().nodes.size());
  CO_RETURN_IF_ERROR(co_await job.Compute(nodes * kNodeCost));
  co_return function_->Plan(inputs, job.environment());
}

}  // namespace tensord
