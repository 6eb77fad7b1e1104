// Loads any bytes as an ONNX model, and calls what loads.

#include <sys/mman.h>
#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <future>
#include <memory>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/convert.h"
#include "kernels/core/status_macros.h"
#include "kernels/kernels.h"
#include "server/engine/ir/weight_pool.h"
#include "server/formats/onnx/import.h"
#include "server/formats/onnx/onnx.pb.h"
#include "tests/fuzz/message_mutator.h"
#include "tests/support/quiet_protobuf.h"

namespace tensord {
namespace {

constexpr int64_t kMemoryLimit = 64 << 20;
constexpr std::chrono::milliseconds kDeadline(300);

// Small numbers, which are often valid as sizes, axes and indices.
absl::StatusOr<Tensor> Sample(const Parameter& input, std::mt19937& random,
                              const AccountPtr& account) {
  Dims dims;
  for (const Axis& axis : input.axes.value_or(std::vector<Axis>(1))) {
    dims.push_back(axis.size < 0 ? static_cast<int64_t>(random() % 4) : axis.size);
  }
  ASSIGN_OR_RETURN(Tensor tensor,
                   Tensor::Allocate({input.dtype.value_or(DType::kFloat32), dims}, account));
  for (int64_t i = 0; i < tensor.num_elements() && tensor.dtype() != DType::kString; ++i) {
    const int64_t number = random() % 8 == 0 ? -1 : static_cast<int64_t>(random() % 4);
    ConvertElements(DType::kInt64, &number, tensor.dtype(),
                    tensor.mutable_data() + i * ElementBytes(tensor.dtype()), 1);
  }
  return tensor;
}

absl::Status LoadAndCall(const uint8_t* data, size_t size, const Environment& environment) {
  static const int descriptor = memfd_create("model", 0);
  const int64_t written = pwrite(descriptor, data, size, 0);
  ASSIGN_OR_RETURN(const auto file, FileBytes::Read(descriptor, written, environment.account));
  const Surroundings surroundings = {
      .registry = AllKernels(),
      .environment = environment,
      .weights = [](std::string_view, int64_t,
                    const TensorSpec&) { return absl::NotFoundError(""); },
      .file = file.get()};
  ASSIGN_OR_RETURN(Definition definition, onnx::DecodeOnnx(surroundings));
  ASSIGN_OR_RETURN(const auto function,
                   Function::Make(std::move(definition),
                                  {&AllKernels(), std::make_shared<WeightPool>()}, environment));
  std::mt19937 random(size);
  std::vector<Tensor> inputs;
  for (const Parameter& input : function->inputs()) {
    ASSIGN_OR_RETURN(inputs.emplace_back(), Sample(input, random, environment.account));
  }
  return function->Call(environment, inputs).status();
}

}  // namespace

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  std::mt19937 random(seed);
  if (random() % 3 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const testing::QuietProtobuf silence;
  onnx::file::Model model;
  model.ParseFromArray(data, static_cast<int>(size));
  testing::MutateMessage(*model.mutable_graph(), random);
  const std::string mutated = model.SerializeAsString();
  return mutated.size() > max_size ? size
                                   : mutated.copy(reinterpret_cast<char*>(data), mutated.size());
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static auto* const pool = new ThreadPool(1);
  MemoryBudget budget(kMemoryLimit);
  Cancellation cancellation;
  std::promise<void> done;
  const auto watchdog = std::async(std::launch::async, [&, ended = done.get_future()] {
    if (ended.wait_for(kDeadline) == std::future_status::timeout) cancellation.Cancel();
  });
  pool->Run([&] {
    LoadAndCall(
        data, size,
        {*pool, cancellation, std::make_shared<MemoryAccount>(budget, kNoCap, Tenure::kModel)})
        .IgnoreError();
  });
  done.set_value();
  return 0;
}

}  // namespace tensord
