#pragma once

#include <optional>

#include "client/cpp/client.h"
#include "client/cpp/connection.h"
#include "proto/tensor_codec.h"

namespace tensord::client {

// Puts outputs together from their chunks.
class OutputCollector {
 public:
  // `call` must outlive the collector.
  explicit OutputCollector(const Call& call) : call_(call) {}

  absl::Status Add(const v1::OutputChunk& chunk, const Payloads& payloads);

  // Whether no output has begun and not ended.
  bool between_outputs() const { return !assembler_.has_value(); }

  absl::StatusOr<Outputs> Finish() &&;

 private:
  const Call& call_;
  Outputs outputs_;
  std::optional<TensorAssembler> assembler_;
};

}  // namespace tensord::client
