#include "server/doors/backend.h"

#include "kernels/core/buffer.h"
#include "server/models/model_store.h"

namespace tensord {

Task<absl::Status> AdmitRequest(Job& job, int64_t bytes, const Limits& limits) {
  if (bytes > limits.max_request_size) {
    co_return ResourceExhausted(
        "the request takes %s, and the limit is %s (--max_request_size); use a session",
        FormatBytes(bytes), FormatBytes(limits.max_request_size));
  }
  // The bytes as they arrive, and then as tensors. One that could never have both is read all the
  // same, since only its content can tell.
  const int64_t wire = bytes + kCallBytes;
  const int64_t both = wire + Buffer::Footprint(bytes) + kCallBytes;
  co_return co_await job.Reserve(both <= limits.memory_limit ? both : wire);
}

absl::StatusOr<const Kernel*> KernelOfCall(Call& call, const Backend& backend,
                                           std::string_view name) {
  absl::StatusOr<const Kernel*> kernel = backend.registry.Find(name);
  call.subject().kernel = kernel.ok() ? (*kernel)->name : "unknown";
  return kernel;
}

Task<absl::StatusOr<std::shared_ptr<const Model>>> ModelOfCall(Call& call, const Backend& backend,
                                                               std::string_view name,
                                                               std::string_view version) {
  CO_ASSIGN_OR_RETURN(auto model, co_await backend.models.Await(call.job(), name, version));
  call.subject().model = model->name;
  call.job().meter().CountIn(model->statistics);
  co_return model;
}

}  // namespace tensord
