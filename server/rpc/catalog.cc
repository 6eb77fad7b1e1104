#include "server/rpc/catalog.h"

#include <array>
#include <string>
#include <utility>

#include "kernels/core/utf8.h"
#include "kernels/elementwise/chain.h"
#include "proto/attr_codec.h"
#include "proto/spec_codec.h"
#include "server/models/model_store.h"
#include "server/scheduling/supervisor.h"
#include "tensord/v1/compute.pb.h"

namespace tensord {
namespace {

v1::KernelInfo::Input::Arity EncodeArity(Arity arity) {
  switch (arity) {
    case Arity::kRequired:
      return v1::KernelInfo::Input::ARITY_REQUIRED;
    case Arity::kOptional:
      return v1::KernelInfo::Input::ARITY_OPTIONAL;
    case Arity::kList:
      break;
  }
  return v1::KernelInfo::Input::ARITY_LIST;
}

void Describe(const Input& input, v1::KernelInfo::Input& info) {
  info.set_name(std::string(input.name));
  info.set_arity(EncodeArity(input.arity));
  for (const DType dtype : kAllDTypes) {
    if (!input.dtypes.contains(dtype)) continue;
    const v1::DataType number = EncodeDType(dtype);
    (number <= v1::DT_HALF ? info.mutable_dtypes() : info.mutable_more_dtypes())->Add(number);
  }
  info.set_values_matter(input.values_matter == ValuesMatter::kAlways);
  info.set_integer_values_matter(input.values_matter == ValuesMatter::kForIntegers);
}

void Describe(const Attr& attr, v1::KernelInfo::Attr& info) {
  info.set_name(std::string(attr.name));
  info.set_type(std::string(AttrTypeName(attr.type)));
  info.set_required(!attr.default_value.has_value());
  if (attr.default_value) EncodeAttrValue(*attr.default_value, *info.mutable_default_value());
  info.set_doc(std::string(attr.doc));
  for (const std::string_view choice : attr.choices) info.add_choices(std::string(choice));
}

void Describe(const Kernel& kernel, v1::KernelInfo& info) {
  info.set_name(std::string(kernel.name));
  info.set_doc(std::string(kernel.doc));
  info.set_family(std::string(kernel.family));
  for (const Input& input : kernel.inputs) Describe(input, *info.add_inputs());
  for (const Attr& attr : kernel.attrs) Describe(attr, *info.add_attrs());
  for (const Output& output : kernel.outputs) info.add_outputs(std::string(output.name));
  info.set_data_dependent_shape(kernel.data_dependent_shape);
  info.set_example(std::string(kernel.example));
}

void Describe(const Parameter& input, v1::Graph::Input& info) {
  info.set_name(input.name);
  if (input.dtype) info.set_dtype(EncodeDType(*input.dtype));
  if (!input.axes) return;
  v1::TensorShapeProto& shape = *info.mutable_shape();
  for (const Axis& axis : *input.axes) {
    v1::TensorShapeProto::Dim& dim = *shape.add_dim();
    dim.set_size(axis.size);
    dim.set_name(axis.name);
  }
}

void Describe(const Model& model, v1::ModelInfo& info) {
  info.set_name(model.name);
  for (const Parameter& input : model.function->inputs()) Describe(input, *info.add_inputs());
  for (const std::string& output : model.function->outputs()) info.add_outputs(output);
  for (const Parameter& output : model.outputs) Describe(output, *info.add_output_types());
  info.set_digest(model.digest);
  info.set_version(model.version);
}

v1::ModelProblem::Kind EncodeKind(ModelState::Kind kind) {
  switch (kind) {
    case ModelState::Kind::kLoading:
      return v1::ModelProblem::KIND_LOADING;
    case ModelState::Kind::kUnloaded:
      return v1::ModelProblem::KIND_UNLOADED;
    case ModelState::Kind::kIgnored:
      return v1::ModelProblem::KIND_IGNORED;
    default:
      return v1::ModelProblem::KIND_FAILED;
  }
}

void Describe(const ModelState& state, v1::ModelProblem& problem) {
  problem.set_name(EscapeUnprintable(state.name));
  if (state.version) problem.set_version(std::to_string(*state.version));
  problem.set_kind(EncodeKind(state.kind));
  problem.set_reason(EscapeUnprintable(state.reason));
}

absl::Status ListKernels(const v1::ListKernelsRequest& request, const Backend& backend,
                         v1::ListKernelsResponse& response) {
  if (request.name().empty()) {
    for (const Kernel& kernel : backend.registry.kernels())
      Describe(kernel, *response.add_kernels());
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const Kernel* kernel, backend.registry.Find(request.name()));
  Describe(*kernel, *response.add_kernels());
  return absl::OkStatus();
}

Task<absl::Status> ListModels(const v1::ListModelsRequest& request, const Backend& backend,
                              v1::ListModelsResponse& response, Job& job) {
  const auto has_started = [&] { return backend.models.started(); };
  CO_RETURN_IF_ERROR(co_await job.Until(has_started));
  if (!request.name().empty()) CO_RETURN_IF_ERROR(backend.models.Find(request.name()).status());
  std::map<std::string, std::shared_ptr<const Model>> highest;
  for (const ModelState& state : backend.models.States(request.name())) {
    if (state.model != nullptr) highest[state.name] = state.model;
    if (state.model == nullptr || !state.reason.empty()) Describe(state, *response.add_problems());
  }
  for (const auto& [name, model] : highest) Describe(*model, *response.add_models());
  co_return absl::OkStatus();
}

absl::Status GetServerInfo(const v1::GetServerInfoRequest& /*request*/, const Backend& backend,
                           v1::GetServerInfoResponse& response) {
  response.set_version(TENSORD_VERSION);
  response.set_workers(backend.limits.workers);
  response.set_simd_target(std::string(elementwise::SimdTarget()));
  response.set_memory_limit_bytes(backend.limits.memory_limit);
  response.set_memory_used_bytes(backend.admission.budget().used());
  response.set_max_request_bytes(backend.limits.max_request_size);
  response.set_session_memory_limit_bytes(MemoryAccount(backend.admission.budget(),
                                                        backend.limits.session_memory_limit,
                                                        Tenure::kSession)
                                              .cap());
  response.set_max_rank(kMaxRank);
  response.set_max_graph_nodes(kMaxGraphNodes);
  response.set_sessions(backend.supervisor.sessions());
  return absl::OkStatus();
}

}  // namespace

std::span<const Query> ComputeQueries() {
  static const std::array queries = {Query::Of<ListKernels>("ListKernels"),
                                     Query::Of<ListModels>("ListModels"),
                                     Query::Of<GetServerInfo>("GetServerInfo")};
  return queries;
}

}  // namespace tensord
