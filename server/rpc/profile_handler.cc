#include <algorithm>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/spelling.h"
#include "kernels/core/utf8.h"
#include "server/engine/profile.h"
#include "server/engine/sample.h"
#include "server/rpc/handlers.h"
#include "server/rpc/receive.h"

namespace tensord {
namespace {

constexpr int kMaxRuns = 1000;
constexpr int64_t kBytesPerStep = 2048;
constexpr size_t kMaxTextBytes = 256;

std::string ForPeople(std::string_view text) {
  return EscapeUnprintable(Truncate(text, kMaxTextBytes));
}

absl::Status CheckNames(const v1::ProfileModelRequest& request, const Function& function) {
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> axes;
  for (const Parameter& input : function.inputs()) {
    inputs.push_back(input.name);
    for (size_t i = 0; input.axes && i < input.axes->size(); ++i) {
      const std::string& name = (*input.axes)[i].name;
      if (!name.empty() && std::ranges::count(axes, name) == 0) axes.push_back(name);
    }
  }
  for (const auto& [name, tensor] : request.inputs()) {
    if (std::ranges::count(inputs, name) == 0)
      return InvalidArgument("%s", UnknownName("input", name, inputs));
  }
  for (const auto& [name, size] : request.sizes()) {
    if (std::ranges::count(axes, name) == 0)
      return InvalidArgument("%s", UnknownName("axis", name, axes));
  }
  return absl::OkStatus();
}

absl::StatusOr<PendingInput> GivenOrMadeUp(const Received<v1::ProfileModelRequest>& request,
                                           const Parameter& input) {
  if (const auto given = request->inputs().find(input.name); given != request->inputs().end()) {
    return InspectInput(input.name, given->second, request.payloads());
  }
  if (!input.dtype || !input.axes) {
    return InvalidArgument(
        "input %s must be given, since the model does not say its dtype and rank",
        Quote(input.name));
  }
  Dims dims;
  for (const Axis& axis : *input.axes) {
    const auto size = request->sizes().find(axis.name);
    dims.push_back(axis.size >= 0 ? axis.size : size != request->sizes().end() ? size->second : 1);
  }
  RETURN_IF_ERROR(About(CheckShape(dims), "input", input.name));
  const TensorSpec spec = {*input.dtype, dims};
  return PendingInput{input.name, spec, Buffer::Footprint(spec.bytes()), 0,
                      [spec](const Environment& environment) {
                        return SampleTensor(spec, Sample::kTypical, environment);
                      }};
}

Task<absl::Status> Explain(const Program& program, Job& job, v1::ProfileModelResponse& response) {
  CO_RETURN_IF_ERROR(co_await job.Reserve(kBytesPerStep * std::ssize(program.nodes)));
  CO_RETURN_IF_ERROR(co_await job.Compute(std::numeric_limits<Nanoseconds>::infinity()));
  for (const Node& node : program.nodes) {
    v1::ProfileModelResponse::Step& step = *response.add_steps();
    step.set_node(ForPeople(node.name));
    step.set_kernel(ForPeople(KindOf(node)));
    step.set_details(ForPeople(DetailsOf(program, node)));
  }
  for (const auto& [name, count] : program.rewrites)
    (*response.mutable_rewrites())[std::string(name)] = count;
  co_return absl::OkStatus();
}

Task<absl::Status> Measure(const Received<v1::ProfileModelRequest>& request,
                           const Function& function, Job& job, v1::ProfileModelResponse& response) {
  std::vector<PendingInput> pending;
  std::vector<TensorSpec> specs;
  int64_t footprint = 0;
  for (const Parameter& input : function.inputs()) {
    CO_ASSIGN_OR_RETURN(pending.emplace_back(), GivenOrMadeUp(request, input));
    specs.push_back(pending.back().spec);
    footprint = SaturatingAdd(footprint, pending.back().footprint);
    (*response.mutable_inputs())[input.name] = specs.back().ToString();
  }
  CO_RETURN_IF_ERROR(co_await job.Compute(function.PrepareCost()));
  CO_ASSIGN_OR_RETURN(const Invocation invocation, function.Prepare(specs, job.environment()));
  CO_RETURN_IF_ERROR(co_await Explain(invocation.executable->program(), job, response));
  if (request->runs() == 0) co_return absl::OkStatus();

  CO_RETURN_IF_ERROR(co_await job.Reserve(
      SaturatingAdd(footprint, invocation.PeakBytes(/*inputs_donated=*/false))));
  CO_RETURN_IF_ERROR(co_await job.Compute(std::numeric_limits<Nanoseconds>::infinity()));
  Tensors inputs;
  for (const PendingInput& input : pending) {
    CO_ASSIGN_OR_RETURN(inputs.emplace_back(), input.decode(job.environment()));
  }
  CO_ASSIGN_OR_RETURN(const auto profiles,
                      Profile(invocation, inputs, request->runs(), job.environment()));
  for (int i = 0; i < response.steps_size(); ++i) {
    v1::ProfileModelResponse::Step& step = *response.mutable_steps(i);
    step.set_outputs(ForPeople(profiles[i].outputs));
    step.set_seconds(profiles[i].seconds);
    step.set_operations(profiles[i].operations);
    step.set_bytes(profiles[i].bytes);
  }
  co_return absl::OkStatus();
}

}  // namespace

Task<absl::Status> HandleProfileModel(GrpcCall& call, const Backend& backend) {
  CO_ASSIGN_OR_RETURN(const auto request,
                      co_await Receive<v1::ProfileModelRequest>(call, backend.limits));
  const int runs = request.message->runs();
  if (runs < 0 || runs > kMaxRuns)
    co_return InvalidArgument("runs must be from 0 to %d, got %d", kMaxRuns, runs);
  CO_ASSIGN_OR_RETURN(const auto model,
                      co_await backend.models.Await(call.job(), request.message->model()));
  const Function& function = *model->function;
  CO_RETURN_IF_ERROR(CheckNames(*request.message, function));
  v1::ProfileModelResponse response;
  if (runs == 0 && function.executable() != nullptr) {
    CO_RETURN_IF_ERROR(co_await Explain(function.executable()->program(), call.job(), response));
  } else {
    CO_RETURN_IF_ERROR(co_await Measure(request.message, function, call.job(), response));
  }
  call.outgoing() = Serialize(response);
  co_return absl::OkStatus();
}

}  // namespace tensord
