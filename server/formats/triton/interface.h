// A model as callers of the Open Inference Protocol see it.

#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernels/core/tensor.h"
#include "server/engine/signature.h"
#include "server/formats/triton/config.h"

namespace tensord::triton {

// An input or an output.
struct Port {
  // A caller's tensor as the model takes it, and the model's as a caller gets it.
  absl::StatusOr<TensorSpec> Inward(const TensorSpec& spec) const;
  absl::StatusOr<TensorSpec> Outward(const TensorSpec& spec) const;

  Parameter outer;
  int position = 0;  // Among the model's own.

  // The model's sizes, if they differ. Its free axes are the outer ones, in order.
  std::optional<Dims> inner = {};
  Tensor labels = {};
};

struct Interface {
  struct Signature {
    std::span<const Parameter> inputs;
    std::span<const Parameter> outputs;
  };

  // Checks `config` against the model, and completes it as Triton would. Triton gives a batch of
  // scalars a second axis, which only a model `in_triton_layout` gets here.
  static absl::StatusOr<Interface> Make(inference::ModelConfig config, const Signature& model,
                                        bool in_triton_layout, const ReadFile& read,
                                        const AccountPtr& account);

  // Whether the first axis of every tensor counts the rows of a batch.
  bool batched() const { return config.max_batch_size() > 0; }

  inference::ModelConfig config;
  int64_t max_rows = 0;      // If the file set a limit.
  std::vector<Port> inputs;  // In the order of `config`.
  std::vector<Port> outputs;
};

}  // namespace tensord::triton
