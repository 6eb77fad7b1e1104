#include "server/sessions/callable.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/core/status_macros.h"
#include "server/engine/ir/weight_pool.h"
#include "server/formats/graph_codec.h"

namespace tensord {
namespace {

constexpr Nanoseconds kCostToDecodeNode = 2e3;

absl::StatusOr<std::shared_ptr<const Function>> Compile(const v1::Graph& graph,
                                                        const Payloads& payloads, InputNames names,
                                                        const CompileOptions& options,
                                                        const ModelStore& models,
                                                        const Environment& environment) {
  const auto find = [&](std::string_view name) -> absl::StatusOr<std::shared_ptr<const Function>> {
    ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model, models.Find(name));
    return model->function;
  };
  ASSIGN_OR_RETURN(Definition definition,
                   DecodeGraph(graph, payloads, names, {*options.registry, environment, find}));
  // Folding constants may take any time.
  if (options.weights != nullptr)
    definition.trace_cost = std::numeric_limits<Nanoseconds>::infinity();
  return Function::Make(std::move(definition), options, environment);
}

}  // namespace

absl::StatusOr<Callable> Callable::OfKernel(const Kernel& kernel, absl::StatusOr<AttrMap> attrs,
                                            InputNames names, Runs runs, const Job& job) {
  absl::StatusOr<KernelCall> call =
      attrs.ok() ? KernelCall::Make(kernel, names, *std::move(attrs)) : attrs.status();
  if (!call.ok()) return WithContext(call.status(), kernel.name);
  Callable callable;
  callable.order_.assign(call->order().begin(), call->order().end());
  Program program = Program::Of(std::make_shared<const KernelCall>(*std::move(call)));
  callable.kernel_ = runs == Runs::kOften
                         ? std::make_shared<Executable>(std::move(program), job.account())
                         : std::make_shared<Executable>(std::move(program));
  return callable;
}

Task<absl::StatusOr<Callable>> Callable::OfGraph(const v1::Graph& graph, const Payloads& payloads,
                                                 InputNames names, Runs runs,
                                                 const Registry& registry, const ModelStore& models,
                                                 Job& job) {
  const int64_t bytes = GraphBytes(graph, payloads);
  CO_RETURN_IF_ERROR(co_await job.Reserve(bytes));
  CompileOptions options = {&registry};
  Nanoseconds cost = CopyCost(bytes) + graph.nodes_size() * kCostToDecodeNode;
  if (runs == Runs::kOften) {
    options.weights = std::make_shared<WeightPool>();
    cost = std::numeric_limits<Nanoseconds>::infinity();
  }
  CO_RETURN_IF_ERROR(co_await job.Compute(cost));
  Callable callable;
  CO_ASSIGN_OR_RETURN(callable.function_,
                      Compile(graph, payloads, names, options, models, job.environment()));
  CO_ASSIGN_OR_RETURN(callable.order_, FindParameters(callable.function_->inputs(), names));
  co_return callable;
}

absl::StatusOr<Callable> Callable::OfModel(std::shared_ptr<const Model> model, InputNames names) {
  Callable callable;
  callable.model_ = std::move(model);
  callable.function_ = callable.model_->function;
  ASSIGN_OR_RETURN(callable.order_, FindParameters(callable.function_->inputs(), names));
  return callable;
}

std::string Callable::OutputName(int position) const {
  return kernel_ != nullptr ? kernel_->program().nodes[0].call->OutputName(position)
                            : function_->outputs()[position];
}

Task<absl::StatusOr<Invocation>> Callable::Prepare(std::span<const TensorSpec> inputs,
                                                   Job& job) const {
  if (kernel_ != nullptr) co_return Invocation::Of(kernel_, inputs, job.environment());
  std::optional<Invocation> found = function_->Find(inputs);
  if (found) co_return *std::move(found);
  CO_RETURN_IF_ERROR(co_await job.Compute(function_->PrepareCost()));
  co_return function_->Prepare(inputs, job.environment());
}

Task<absl::StatusOr<Tensors>> Callable::Run(const Invocation& invocation, std::span<Tensor> inputs,
                                            Job& job) const {
  if (model_ == nullptr) co_return invocation.Run(job.environment(), inputs);
  const bool has_rows = model_->interface.batched() && !inputs.empty() && inputs[0].rank() > 0;
  const int64_t rows = has_rows ? std::max<int64_t>(inputs[0].dim(0), 1) : 1;
  int64_t company = rows;
  Execution execution(invocation, job.environment(), inputs);
  if (model_->batcher->Takes(invocation)) {
    CO_ASSIGN_OR_RETURN(company, co_await model_->batcher->Run(execution, rows, job));
  }
  job.meter().NoteBatch(rows, company);
  co_return execution.Finish();
}

Task<absl::StatusOr<Tensors>> Callable::Serve(PendingInputs& pending, Job& job) const {
  absl::InlinedVector<TensorSpec, 2> specs;
  int64_t footprint = 0;
  Nanoseconds cost = 0;
  for (const int position : order_) {
    const PendingInput& input = pending.tensors[position];
    specs.push_back(input.spec);
    footprint = SaturatingAdd(footprint, input.footprint);
    cost += input.cost;
  }
  CO_ASSIGN_OR_RETURN(const Invocation invocation, co_await Prepare(specs, job));

  // The run can have the memory in which the request arrived.
  const int64_t run_bytes = invocation.PeakBytes(/*inputs_donated=*/true);
  const int64_t beyond_request = std::max<int64_t>(run_bytes - pending.request_bytes, 0);
  CO_RETURN_IF_ERROR(co_await job.Reserve(SaturatingAdd(footprint, beyond_request)));
  CO_RETURN_IF_ERROR(co_await job.Compute(cost + invocation.cost()));

  job.meter().Enter(Phase::kInput);
  Tensors inputs;
  for (const int position : order_) {
    const PendingInput& input = pending.tensors[position];
    absl::StatusOr<Tensor> tensor = input.decode(job.environment());
    CO_RETURN_IF_ERROR(About(tensor.status(), "input", input.name));
    inputs.push_back(*std::move(tensor));
  }
  pending.tensors.clear();
  pending.free_request();
  job.meter().Enter(Phase::kCompute);
  absl::StatusOr<Tensors> outputs = co_await Run(invocation, std::span(inputs), job);
  job.meter().Enter(Phase::kOutput);
  co_return outputs;
}

}  // namespace tensord
