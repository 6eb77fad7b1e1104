#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "proto/payloads.h"
#include "server/engine/function.h"
#include "server/models/model_store.h"
#include "server/scheduling/job.h"
#include "server/scheduling/task.h"
#include "tensord/v1/compute.pb.h"

namespace tensord {

using InputNames = std::span<const std::string_view>;

// Work that is done to run faster pays only for something that runs often.
enum class Runs : uint8_t { kOnce, kOften };

// A tensor of a request: checked, and not yet decoded.
struct PendingInput {
  std::string_view name;
  TensorSpec spec;
  int64_t footprint = 0;  // What decoding charges.
  Nanoseconds cost = 0;
  std::function<absl::StatusOr<Tensor>(const Environment&)> decode = nullptr;
};

// A request's tensors, in the caller's order, and the memory in which they arrived.
struct PendingInputs {
  absl::InlinedVector<PendingInput, 2> tensors = {};
  int64_t request_bytes = 0;
  std::function<void()> free_request = nullptr;
};

// A kernel, a graph or a model, bound to the names that a caller gave its inputs.
class Callable {
 public:
  static absl::StatusOr<Callable> OfKernel(const Kernel& kernel, absl::StatusOr<AttrMap> attrs,
                                           InputNames names, Runs runs, const Job& job);

  // Waits for the memory that the graph and its constants take.
  static Task<absl::StatusOr<Callable>> OfGraph(const v1::Graph& graph, const Payloads& payloads,
                                                InputNames names, Runs runs,
                                                const Registry& registry, const ModelStore& models,
                                                Job& job);

  static absl::StatusOr<Callable> OfModel(std::shared_ptr<const Model> model, InputNames names);

  Callable() = default;

  // It takes inputs in its own order: its input `i` has the caller's name `order()[i]`.
  std::span<const int> order() const { return order_; }

  std::string OutputName(int position) const;

  // Null unless this is a stored model.
  const Model* model() const { return model_.get(); }

  Task<absl::StatusOr<Invocation>> Prepare(std::span<const TensorSpec> inputs, Job& job) const;

  // Runs what has been prepared and admitted, in a batch if that pays. Consumes `inputs`.
  Task<absl::StatusOr<Tensors>> Run(const Invocation& invocation, std::span<Tensor> inputs,
                                    Job& job) const;

  // The whole of a stateless call: prepares, admits, decodes, frees the request and runs.
  Task<absl::StatusOr<Tensors>> Serve(PendingInputs& pending, Job& job) const;

 private:
  std::shared_ptr<const Executable> kernel_;  // Instead of a function.
  std::shared_ptr<const Function> function_;
  std::shared_ptr<const Model> model_;
  absl::InlinedVector<int, 4> order_;
};

}  // namespace tensord
