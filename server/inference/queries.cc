#include "server/inference/queries.h"

#include <cmath>
#include <string>
#include <vector>

#include "kernels/core/utf8.h"
#include "server/formats/triton/data_types.h"
#include "server/inference/service.pb.h"
#include "server/inference/shared_memory.h"
#include "server/models/model_store.h"

namespace tensord {
namespace {

namespace api = inference;
using Kind = ModelState::Kind;

absl::Status ServerLive(const api::ServerLiveRequest&, const Backend&,
                        api::ServerLiveResponse& response) {
  response.set_live(true);
  return absl::OkStatus();
}

absl::Status ServerReady(const api::ServerReadyRequest&, const Backend& backend,
                         api::ServerReadyResponse& response) {
  response.set_ready(backend.ready);
  return absl::OkStatus();
}

absl::Status ModelReady(const api::ModelReadyRequest& request, const Backend& backend,
                        api::ModelReadyResponse& response) {
  const absl::Status found = backend.models.Find(request.name(), request.version()).status();
  response.set_ready(found.ok());
  return request.name().empty() || backend.models.States(request.name()).empty() ? found
                                                                                 : absl::OkStatus();
}

absl::Status ServerMetadata(const api::ServerMetadataRequest&, const Backend& backend,
                            api::ServerMetadataResponse& response) {
  response.set_name("tensord");
  response.set_version(TENSORD_VERSION);
  for (const char* extension : {"binary_tensor_data", "classification", "model_configuration",
                                "model_repository", "statistics"}) {
    response.add_extensions(extension);
  }
  if (backend.shared_memory.allowed()) response.add_extensions("system_shared_memory");
  return absl::OkStatus();
}

void Describe(const triton::Port& port, api::ModelMetadataResponse::TensorMetadata& tensor) {
  tensor.set_name(port.outer.name);
  if (port.outer.dtype) tensor.set_datatype(std::string(triton::DatatypeName(*port.outer.dtype)));
  for (const Axis& axis : port.outer.axes.value_or(std::vector<Axis>(1)))
    tensor.add_shape(axis.size);
}

absl::Status ModelMetadata(const api::ModelMetadataRequest& request, const Backend& backend,
                           api::ModelMetadataResponse& response) {
  ASSIGN_OR_RETURN(const auto model, backend.models.Find(request.name(), request.version()));
  response.set_name(model->name);
  response.set_platform(triton::kPlatform);
  for (const ModelState& state : backend.models.States(model->name)) {
    if (state.model != nullptr && (request.version().empty() || state.model == model)) {
      response.add_versions(std::to_string(state.model->version));
    }
  }
  for (const triton::Port& port : model->interface.inputs) Describe(port, *response.add_inputs());
  for (const triton::Port& port : model->interface.outputs) Describe(port, *response.add_outputs());
  return absl::OkStatus();
}

absl::Status ModelConfig(const api::ModelConfigRequest& request, const Backend& backend,
                         api::ModelConfigResponse& response) {
  ASSIGN_OR_RETURN(const auto model, backend.models.Find(request.name(), request.version()));
  *response.mutable_config() = model->interface.config;
  return absl::OkStatus();
}

void Set(api::StatisticDuration* statistic, int64_t count, Clock::duration time = {}) {
  statistic->set_count(count);
  statistic->set_ns(std::chrono::nanoseconds(time).count());
}

void Describe(const Model& model, api::ModelStatistics& statistics) {
  const Statistics::Totals totals = model.statistics->totals();
  statistics.set_name(model.name);
  statistics.set_version(std::to_string(model.version));
  statistics.set_last_inference(absl::ToUnixMillis(absl::FromChrono(totals.last_call)));
  statistics.set_inference_count(totals.rows);
  statistics.set_execution_count(std::llround(totals.batches));

  int64_t failures = 0;
  for (const auto& [code, count] : totals.failures) failures += count;
  api::InferStatistics& calls = *statistics.mutable_inference_stats();
  Set(calls.mutable_success(), totals.successes, totals.times.total());
  Set(calls.mutable_fail(), failures, totals.failed_time);
  Set(calls.mutable_queue(), totals.successes, totals.times[Phase::kQueue]);
  Set(calls.mutable_compute_input(), totals.successes, totals.times[Phase::kInput]);
  Set(calls.mutable_compute_infer(), totals.successes, totals.times[Phase::kCompute]);
  Set(calls.mutable_compute_output(), totals.successes, totals.times[Phase::kOutput]);
  Set(calls.mutable_cache_hit(), 0);
  Set(calls.mutable_cache_miss(), 0);

  for (const auto& [size, rows] : totals.rows_by_batch) {
    api::InferBatchStatistics& batches = *statistics.add_batch_stats();
    batches.set_batch_size(size);
    Set(batches.mutable_compute_input(), CeilDiv(rows, size));
    Set(batches.mutable_compute_infer(), CeilDiv(rows, size));
    Set(batches.mutable_compute_output(), CeilDiv(rows, size));
  }
  api::MemoryUsage& memory = *statistics.add_memory_usage();
  memory.set_type("CPU");
  memory.set_byte_size(model.account->charged());
}

absl::Status ModelStatistics(const api::ModelStatisticsRequest& request, const Backend& backend,
                             api::ModelStatisticsResponse& response) {
  if (!request.name().empty())
    RETURN_IF_ERROR(backend.models.Find(request.name(), request.version()).status());
  for (const ModelState& state : backend.models.States(request.name())) {
    if (state.model != nullptr &&
        (request.version().empty() || request.version() == std::to_string(state.model->version))) {
      Describe(*state.model, *response.add_model_stats());
    }
  }
  return absl::OkStatus();
}

absl::Status RepositoryIndex(const api::RepositoryIndexRequest& request, const Backend& backend,
                             api::RepositoryIndexResponse& response) {
  for (const ModelState& state : backend.models.States()) {
    if (request.ready() && state.kind != Kind::kReady) continue;
    auto& entry = *response.add_models();
    entry.set_name(state.model != nullptr ? state.name : EscapeUnprintable(state.name));
    if (state.version) entry.set_version(std::to_string(*state.version));
    entry.set_state(state.kind == Kind::kReady     ? "READY"
                    : state.kind == Kind::kLoading ? "LOADING"
                                                   : "UNAVAILABLE");
    entry.set_reason(EscapeUnprintable(state.reason));
  }
  return absl::OkStatus();
}

Task<absl::Status> Enable(const std::string& name, bool enabled, const Backend& backend, Job& job) {
  if (backend.allows_model_control) return backend.models.Enable(job, name, enabled);
  return AsTask(Unavailable(
      "loading and unloading models by request is off; --allow_model_control turns it on"));
}

Task<absl::Status> Load(const api::RepositoryModelLoadRequest& request, const Backend& backend,
                        api::RepositoryModelLoadResponse&, Job& job) {
  if (request.parameters().empty()) return Enable(request.model_name(), true, backend, job);
  return AsTask(InvalidArgument(
      "a model is loaded only as it lies in the model folder, so there can be no parameter %s",
      Quote(request.parameters().begin()->first)));
}

Task<absl::Status> Unload(const api::RepositoryModelUnloadRequest& request, const Backend& backend,
                          api::RepositoryModelUnloadResponse&, Job& job) {
  return Enable(request.model_name(), false, backend, job);
}

absl::Status ListRegions(const api::SystemSharedMemoryStatusRequest& request,
                         const Backend& backend, api::SystemSharedMemoryStatusResponse& response) {
  ASSIGN_OR_RETURN(const SharedMemory::Regions regions, backend.shared_memory.List(request.name()));
  for (const auto& [name, region] : regions) {
    auto& status = (*response.mutable_regions())[name];
    status.set_name(name);
    status.set_key(region->key);
    status.set_offset(region->offset);
    status.set_byte_size(region->size);
  }
  return absl::OkStatus();
}

absl::Status Register(const api::SystemSharedMemoryRegisterRequest& request, const Backend& backend,
                      api::SystemSharedMemoryRegisterResponse&) {
  return backend.shared_memory.Register(request.name(), request.key(), request.offset(),
                                        request.byte_size());
}

absl::Status Unregister(const api::SystemSharedMemoryUnregisterRequest& request,
                        const Backend& backend, api::SystemSharedMemoryUnregisterResponse&) {
  backend.shared_memory.Unregister(request.name());
  return absl::OkStatus();
}

template <class Request, class Response>
absl::Status NoCudaRegions(const Request&, const Backend&, Response&) {
  return absl::OkStatus();
}

}  // namespace

std::span<const Query> InferenceQueries() {
  static const std::array queries = {
      Query::Of<ServerLive>("ServerLive", Access::kOpen),
      Query::Of<ServerReady>("ServerReady", Access::kOpen),
      Query::Of<ModelReady>("ModelReady"),
      Query::Of<ServerMetadata>("ServerMetadata"),
      Query::Of<ModelMetadata>("ModelMetadata"),
      Query::Of<ModelConfig>("ModelConfig"),
      Query::Of<ModelStatistics>("ModelStatistics"),
      Query::Of<RepositoryIndex>("RepositoryIndex"),
      Query::Of<Load>("RepositoryModelLoad"),
      Query::Of<Unload>("RepositoryModelUnload"),
      Query::Of<ListRegions>("SystemSharedMemoryStatus"),
      Query::Of<Register>("SystemSharedMemoryRegister"),
      Query::Of<Unregister>("SystemSharedMemoryUnregister"),
      Query::Of<
          NoCudaRegions<api::CudaSharedMemoryStatusRequest, api::CudaSharedMemoryStatusResponse>>(
          "CudaSharedMemoryStatus"),
      Query::Of<NoCudaRegions<api::CudaSharedMemoryUnregisterRequest,
                              api::CudaSharedMemoryUnregisterResponse>>(
          "CudaSharedMemoryUnregister"),
  };
  return queries;
}

}  // namespace tensord
