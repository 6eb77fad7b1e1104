#include "client/cpp/output_collector.h"

#include <utility>

#include "kernels/core/status_macros.h"

namespace tensord::client {

absl::Status OutputCollector::Add(const v1::OutputChunk& chunk, const Payloads& payloads) {
  if (chunk.index() != std::ssize(outputs_.tensors)) {
    return BadAnswer(InvalidArgument("a chunk of output %d came during output %d", chunk.index(),
                                     outputs_.tensors.size()));
  }
  if (between_outputs()) {
    absl::StatusOr<TensorSpec> spec =
        DecodeSpec(chunk.tensor().dtype(), chunk.tensor().tensor_shape());
    RETURN_IF_ERROR(BadAnswer(spec.status()));
    ASSIGN_OR_RETURN(assembler_, TensorAssembler::Make(*std::move(spec)));
    outputs_.names.push_back(chunk.name());
  }
  RETURN_IF_ERROR(BadAnswer(assembler_->Append(chunk.offset(), chunk.tensor(), payloads)));
  call_.Report({.sending = false,
                .bytes = assembler_->filled() * ElementBytes(assembler_->spec().dtype),
                .total_bytes = assembler_->spec().bytes()});
  if (assembler_->complete()) {
    ASSIGN_OR_RETURN(outputs_.tensors.emplace_back(), std::move(*assembler_).Finish());
    assembler_.reset();
  }
  return absl::OkStatus();
}

absl::StatusOr<Outputs> OutputCollector::Finish() && {
  if (between_outputs()) return std::move(outputs_);
  return BadAnswer(InvalidArgument("it ends within output %d", outputs_.tensors.size()));
}

}  // namespace tensord::client
