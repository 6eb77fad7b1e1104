#include "server/formats/triton/warm_up.h"

#include <algorithm>
#include <cstring>
#include <string>
#include <utility>

#include "kernels/core/status_macros.h"
#include "server/engine/sample.h"
#include "server/formats/triton/raw_tensor.h"

namespace tensord::triton {
namespace {

// Every row is the same.
absl::StatusOr<Tensor> FromFile(const TensorSpec& spec, int64_t rows, const std::string& row,
                                const Environment& environment) {
  const auto read = [&](int64_t offset, std::span<std::byte> target) {
    for (std::byte& next : target) next = static_cast<std::byte>(row[offset++ % std::ssize(row)]);
    return absl::OkStatus();
  };
  return DecodeRaw(spec, {rows * std::ssize(row), read}, environment);
}

absl::StatusOr<Tensor> MakeInput(const inference::ModelWarmup& sample, const Port& port,
                                 bool batched, const ReadFile& read,
                                 const Environment& environment) {
  const auto found = sample.inputs().find(port.outer.name);
  if (found == sample.inputs().end()) return InvalidArgument("it is missing");
  const inference::ModelWarmup::Input& input = found->second;
  const int64_t rows = batched ? std::max(sample.batch_size(), 1U) : 1;
  Dims dims(batched ? 1 : 0, rows);
  dims.insert(dims.end(), input.dims().begin(), input.dims().end());
  RETURN_IF_ERROR(CheckShape(dims));
  ASSIGN_OR_RETURN(const TensorSpec spec,
                   port.Inward({port.outer.dtype.value_or(DType::kFloat32), dims}));
  if (!input.has_input_data_file()) {
    return SampleTensor(spec, input.random_data() ? Sample::kTypical : Sample::kZeros, environment);
  }
  const absl::StatusOr<std::string> row = read("warmup/" + input.input_data_file());
  RETURN_IF_ERROR(About(row.status(), "input_data_file", input.input_data_file()));
  return FromFile(spec, rows, *row, environment);
}

absl::Status RunSample(const inference::ModelWarmup& sample, const Interface& interface,
                       const Function& function, const ReadFile& read,
                       const Environment& environment) {
  Tensors inputs(interface.inputs.size());
  for (const Port& port : interface.inputs) {
    absl::StatusOr<Tensor> input = MakeInput(sample, port, interface.batched(), read, environment);
    RETURN_IF_ERROR(About(input.status(), "input", port.outer.name));
    inputs[port.position] = *std::move(input);
  }
  for (uint32_t run = 0; run < std::max(sample.count(), 1U); ++run) {
    RETURN_IF_ERROR(environment.Checkpoint());
    Tensors shared = inputs;
    RETURN_IF_ERROR(function.Call(environment, std::span(shared)).status());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WarmUp(const Interface& interface, const Function& function, const ReadFile& read,
                    const Environment& environment) {
  for (const inference::ModelWarmup& sample : interface.config.model_warmup()) {
    RETURN_IF_ERROR(About(RunSample(sample, interface, function, read, environment), "model_warmup",
                          sample.name()));
  }
  return absl::OkStatus();
}

}  // namespace tensord::triton
