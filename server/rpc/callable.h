#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "proto/payloads.h"
#include "server/engine/function.h"
#include "server/engine/model_store.h"
#include "server/scheduling/job.h"
#include "server/scheduling/task.h"
#include "tensord/v1/compute.pb.h"

namespace tensord {

using InputNames = std::span<const std::string_view>;

// A kernel, a graph or a model, bound to the names that a caller gave its inputs.
class Callable {
 public:
  static absl::StatusOr<Callable> OfKernel(const Kernel& kernel,
                                           const google::protobuf::Struct& attrs, InputNames names,
                                           const Job& job);

  // Waits for the memory that the graph and its constants take.
  static Task<absl::StatusOr<Callable>> OfGraph(const v1::Graph& graph, const Payloads& payloads,
                                                InputNames names, const Registry& registry,
                                                Job& job);

  static absl::StatusOr<Callable> OfModel(const ModelStore& models, std::string_view name,
                                          InputNames names);

  Callable() = default;

  // Programs take inputs in their own order: their input `i` has the caller's name `order()[i]`.
  std::span<const int> order() const { return order_; }

  // Null unless this is a stored model.
  const Model* model() const { return model_.get(); }

  Task<absl::StatusOr<std::shared_ptr<const Program>>> Plan(std::span<const TensorSpec> inputs,
                                                            Job& job) const;

 private:
  Callable(Graph graph, const Job& job);

  std::shared_ptr<const Function> function_;
  std::shared_ptr<const Model> model_;
  absl::InlinedVector<int, 4> order_;
};

}  // namespace tensord
