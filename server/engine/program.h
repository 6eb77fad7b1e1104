#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "kernels/core/run_context.h"
#include "kernels/core/step.h"
#include "server/engine/dataflow.h"
#include "server/engine/graph.h"

namespace tensord {

// A graph, planned and fused for inputs of given specs. It may run on several threads at once.
// Errors name the node and its kernel: `node "logits" (BatchMatMul): ...`, or `BatchMatMul: ...`.
class Program {
 public:
  // `inputs` are in the order of Graph::inputs. The program's own size is charged to the
  // environment's account if it is large. Lean for a graph of one node: Execute plans on every
  // call.
  static absl::StatusOr<std::shared_ptr<const Program>> Plan(std::shared_ptr<const Graph> graph,
                                                             std::span<const TensorSpec> inputs,
                                                             const Environment& environment);

  // A small input may ask for any amount of work where sizes depend on data. So this is above
  // kHandOverCost if an output's do, and infinite if a node's inputs' do.
  Nanoseconds cost() const;

  // The most that a run charges at a time, as far as shapes tell, beyond what its inputs take. With
  // `inputs_donated`, Run gets the only reference to each input, and frees or overwrites them.
  int64_t PeakBytes(bool inputs_donated) const;

  std::string OutputName(int position) const;

  // Consumes `inputs`. Between steps it lets short calls by and checks for cancellation.
  absl::StatusOr<Tensors> Run(const Environment& environment, std::span<Tensor> inputs) const;

  bool IsFor(std::span<const TensorSpec> inputs) const;

  // How many kernels a run calls, after skipping and fusing.
  int steps() const { return static_cast<int>(flow_.operations.size()); }

  const Bookkeeping& bookkeeping() const { return flow_.bookkeeping; }

  // Use Plan.
  Program(std::shared_ptr<const Graph> graph, Dataflow flow, int workers);

 private:
  std::shared_ptr<const Graph> graph_;
  Dataflow flow_;
  int slots_;
  Nanoseconds cost_ = 0;
  int64_t peak_bytes_;
  int64_t peak_bytes_if_donated_;
};

}  // namespace tensord
