// What the calls of every door share.

#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string_view>

#include "kernels/core/registry.h"
#include "server/options.h"
#include "server/scheduling/admission.h"
#include "server/scheduling/call.h"
#include "server/scheduling/task.h"

namespace tensord {

struct Model;
class ModelStore;
class Reception;
class SharedMemory;
class Supervisor;

struct Backend {
  const Limits& limits;
  const Registry& registry;
  ModelStore& models;
  ThreadPool& pool;
  Admission& admission;
  Supervisor& supervisor;
  Reception& reception;
  SharedMemory& shared_memory;
  const std::atomic<bool>& ready;     // From when the models have been tried until the drain.
  const std::atomic<bool>& draining;  // From when no call is accepted.
  bool allows_model_control;
};

// What a call takes in its transport and here, whatever its size. Charging it bounds the calls in
// flight.
inline constexpr int64_t kCallBytes = 32 << 10;

// Waits for room for a request of `bytes`, which has yet to be read, or refuses it.
Task<absl::Status> AdmitRequest(Job& job, int64_t bytes, const Limits& limits);

// These find what a call is about, and count the call under its name.
absl::StatusOr<const Kernel*> KernelOfCall(Call& call, const Backend& backend,
                                           std::string_view name);
Task<absl::StatusOr<std::shared_ptr<const Model>>> ModelOfCall(Call& call, const Backend& backend,
                                                               std::string_view name,
                                                               std::string_view version = "");

}  // namespace tensord
