#include "server/inference/infer.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "kernels/core/spelling.h"
#include "server/formats/triton/data_types.h"
#include "server/inference/classification.h"
#include "server/inference/shared_memory.h"

namespace tensord {
namespace {

using inference::ModelInferRequest;
using triton::Port;

constexpr char kRegion[] = "shared_memory_region";
constexpr char kRegionOffset[] = "shared_memory_offset";
constexpr char kRegionBytes[] = "shared_memory_byte_size";

// The id is echoed, and so outlives what the request is charged.
constexpr size_t kMaxIdBytes = 16 << 10;

// What the caller asks of one output.
struct Wish {
  std::string name;
  bool binary = false;
  int64_t classes = 0;
  std::optional<SharedMemory::Window> window = {};
  const Port* port = nullptr;
};

struct Wishes {
  std::string id;
  bool binary = false;  // For all outputs, if none is named.
  std::vector<Wish> outputs = {};
};

absl::StatusOr<std::optional<SharedMemory::Window>> WindowOf(const InferParameters& parameters,
                                                             const SharedMemory& memory) {
  const auto region = parameters.find(kRegion);
  if (region == parameters.end()) return std::optional<SharedMemory::Window>();
  ASSIGN_OR_RETURN(const auto offset, CountParameter(parameters, kRegionOffset));
  ASSIGN_OR_RETURN(const auto size, CountParameter(parameters, kRegionBytes));
  if (!size) return InvalidArgument("%s needs %s", kRegion, kRegionBytes);
  ASSIGN_OR_RETURN(auto window,
                   memory.Find(region->second.string_param(), offset.value_or(0), *size));
  return std::optional(std::move(window));
}

// Nothing if there is no such parameter.
absl::StatusOr<std::optional<bool>> FlagParameter(const InferParameters& parameters,
                                                  const std::string& name) {
  const auto found = parameters.find(name);
  if (found == parameters.end()) return std::optional<bool>();
  if (found->second.has_bool_param()) return std::optional(found->second.bool_param());
  return InvalidArgument("parameter %s must be true or false, got %s", name,
                         Quote(found->second.ShortDebugString()));
}

absl::Status ReadWish(const InferParameters& parameters, const SharedMemory& memory, Wish& wish) {
  ASSIGN_OR_RETURN(const auto binary, FlagParameter(parameters, "binary_data"));
  wish.binary = binary.value_or(wish.binary);
  ASSIGN_OR_RETURN(const auto classes, CountParameter(parameters, "classification"));
  wish.classes = classes.value_or(0);
  ASSIGN_OR_RETURN(wish.window, WindowOf(parameters, memory));
  return absl::OkStatus();
}

absl::StatusOr<Wishes> ReadWishes(const ModelInferRequest& header, const SharedMemory& memory) {
  if (header.id().size() > kMaxIdBytes) {
    return InvalidArgument("id may have at most %d bytes, got %d", kMaxIdBytes, header.id().size());
  }
  if (std::max(header.inputs_size(), header.outputs_size()) > kMaxTensorsPerCall) {
    return InvalidArgument("a call may have at most %d inputs, and as many outputs",
                           kMaxTensorsPerCall);
  }
  ASSIGN_OR_RETURN(const auto binary, FlagParameter(header.parameters(), "binary_data_output"));
  Wishes wishes = {header.id(), binary.value_or(false)};
  for (const auto& output : header.outputs()) {
    Wish& wish = wishes.outputs.emplace_back(Wish{output.name(), wishes.binary});
    RETURN_IF_ERROR(About(ReadWish(output.parameters(), memory, wish), "output", wish.name));
  }
  return wishes;
}

absl::Status FindPorts(std::span<const Port> ports, Wishes& wishes) {
  if (wishes.outputs.empty()) {
    for (const Port& port : ports)
      wishes.outputs.push_back({.name = port.outer.name, .binary = wishes.binary, .port = &port});
    return absl::OkStatus();
  }
  std::vector<std::string_view> names;
  absl::flat_hash_map<std::string_view, const Port*> unclaimed;
  for (const Port& port : ports) unclaimed[names.emplace_back(port.outer.name)] = &port;
  for (Wish& wish : wishes.outputs) {
    const auto found = unclaimed.find(wish.name);
    if (found == unclaimed.end())
      return absl::InvalidArgumentError(UnknownName("output", wish.name, names));
    wish.port = std::exchange(found->second, nullptr);
    if (wish.port == nullptr)
      return InvalidArgument("output %s is asked for twice", Quote(wish.name));
  }
  return absl::OkStatus();
}

absl::StatusOr<TensorSpec> SpecOf(const ModelInferRequest::InferInputTensor& input) {
  ASSIGN_OR_RETURN(const DType dtype, triton::ParseDatatype(input.datatype()));
  if (input.shape_size() > kMaxRank) {
    return InvalidArgument("shape may have at most %d sizes, got %d", kMaxRank, input.shape_size());
  }
  TensorSpec spec = {dtype, Dims(input.shape().begin(), input.shape().end())};
  RETURN_IF_ERROR(CheckShape(spec.shape));
  return spec;
}

absl::Status Adapt(const triton::Interface& interface, const Port& port, TensorSpec& spec) {
  if (port.outer.dtype.value_or(spec.dtype) != spec.dtype) {
    return InvalidArgument("datatype must be %s, got %s", triton::DatatypeName(*port.outer.dtype),
                           triton::DatatypeName(spec.dtype));
  }
  ASSIGN_OR_RETURN(spec, port.Inward(spec));
  if (interface.max_rows > 0 && spec.rank() > 0 && spec.dim(0) > interface.max_rows) {
    return InvalidArgument("its batch may have at most %d rows (max_batch_size), got %d",
                           interface.max_rows, spec.dim(0));
  }
  return absl::OkStatus();
}

absl::StatusOr<PendingInputs> ReadInputs(InferRequest& request, const Callable& callable,
                                         const SharedMemory& memory) {
  const auto& given = request.header().inputs();
  std::vector<const Port*> ports(given.size());
  if (const Model* model = callable.model()) {
    for (const Port& port : model->interface.inputs) ports[callable.order()[port.position]] = &port;
  }
  const auto read = [&](int index, PendingInput& input) -> absl::Status {
    ASSIGN_OR_RETURN(input.spec, SpecOf(given[index]));
    if (ports[index] != nullptr)
      RETURN_IF_ERROR(Adapt(callable.model()->interface, *ports[index], input.spec));
    ASSIGN_OR_RETURN(const auto window, WindowOf(given[index].parameters(), memory));
    return window ? LocateRaw(window->Bytes(), input) : request.Locate(index, input);
  };
  PendingInputs pending = {.request_bytes = request.bytes(),
                           .free_request = [&request] { request.Free(); }};
  for (int index = 0; index < given.size(); ++index) {
    PendingInput& input = pending.tensors.emplace_back(PendingInput{given[index].name()});
    RETURN_IF_ERROR(About(read(index, input), "input", input.name));
  }
  RETURN_IF_ERROR(request.CheckNothingLeft());
  return pending;
}

std::vector<std::string_view> InputNamesOf(const ModelInferRequest& header) {
  std::vector<std::string_view> names;
  for (const auto& input : header.inputs()) names.emplace_back(input.name());
  return names;
}

absl::Status AddOutput(const Wish& wish, Tensor tensor, bool batched, const Backend& backend,
                       const Environment& environment, InferReply& reply) {
  ASSIGN_OR_RETURN(const TensorSpec spec, wish.port->Outward(tensor.spec()));
  tensor = tensor.As(spec);
  if (wish.classes > 0) {
    ASSIGN_OR_RETURN(tensor, Classify(tensor, batched, wish.classes, wish.port->labels,
                                      backend.registry, environment));
  }
  auto& output = *reply.header.add_outputs();
  output.set_name(wish.name);
  output.set_datatype(std::string(triton::DatatypeName(tensor.dtype())));
  output.mutable_shape()->Assign(tensor.shape().dims().begin(), tensor.shape().dims().end());
  reply.outputs.push_back({wish.window ? Tensor() : tensor, wish.binary});
  if (!wish.window) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Tensor raw, triton::EncodeRaw(tensor, environment));
  (*output.mutable_parameters())[kRegion].set_string_param(wish.window->region->name);
  (*output.mutable_parameters())[kRegionBytes].set_int64_param(raw.bytes());
  return wish.window->Write(raw, environment);
}

Task<absl::StatusOr<InferReply>> Grant(Job& job, const Backend& backend, const Wishes& wishes,
                                       const Tensors& outputs, bool batched) {
  constexpr Nanoseconds kCostToClassify = 100;
  InferReply reply;
  reply.header.set_id(wishes.id);
  for (const Wish& wish : wishes.outputs) {
    const Tensor& tensor = outputs[wish.port->position];
    const Nanoseconds classify =
        wish.classes > 0 ? kCostToClassify * static_cast<double>(tensor.num_elements()) : 0;
    CO_RETURN_IF_ERROR(co_await job.Compute(
        classify + (wish.window ? 2 * kHandOverCost + CopyCost(tensor.bytes()) : 0)));
    CO_RETURN_IF_ERROR(About(AddOutput(wish, tensor, batched, backend, job.environment(), reply),
                             "output", wish.name));
  }
  co_return reply;
}

}  // namespace

absl::StatusOr<std::optional<int64_t>> CountParameter(const InferParameters& parameters,
                                                      const std::string& name) {
  const auto found = parameters.find(name);
  if (found == parameters.end()) return std::optional<int64_t>();
  const inference::InferParameter& value = found->second;
  const int64_t count = value.has_int64_param()    ? value.int64_param()
                        : value.has_uint64_param() ? static_cast<int64_t>(value.uint64_param())
                                                   : -1;
  if (count >= 0) return std::optional(count);
  return InvalidArgument("parameter %s must be an integer of 0 or more, got %s", name,
                         Quote(value.ShortDebugString()));
}

absl::Status LocateRaw(triton::RawBytes bytes, PendingInput& input) {
  ASSIGN_OR_RETURN(input.footprint, triton::RawFootprint(input.spec, bytes.size));
  input.cost = CopyCost(input.footprint);
  input.decode = [spec = input.spec, bytes = std::move(bytes)](const Environment& environment) {
    return triton::DecodeRaw(spec, bytes, environment);
  };
  return absl::OkStatus();
}

Task<absl::StatusOr<InferReply>> InferModel(Job& job, const Backend& backend,
                                            std::shared_ptr<const Model> model,
                                            InferRequest& request) {
  CO_ASSIGN_OR_RETURN(Wishes wishes, ReadWishes(request.header(), backend.shared_memory));
  CO_RETURN_IF_ERROR(FindPorts(model->interface.outputs, wishes));
  CO_ASSIGN_OR_RETURN(const Callable callable,
                      Callable::OfModel(model, InputNamesOf(request.header())));
  CO_ASSIGN_OR_RETURN(PendingInputs pending, ReadInputs(request, callable, backend.shared_memory));
  CO_ASSIGN_OR_RETURN(const Tensors outputs, co_await callable.Serve(pending, job));
  CO_ASSIGN_OR_RETURN(InferReply reply,
                      co_await Grant(job, backend, wishes, outputs, model->interface.batched()));
  reply.header.set_model_name(model->name);
  reply.header.set_model_version(std::to_string(model->version));
  co_return reply;
}

Task<absl::StatusOr<InferReply>> InferKernel(Job& job, const Backend& backend, const Kernel& kernel,
                                             AttrMap attrs, InferRequest& request) {
  CO_ASSIGN_OR_RETURN(Wishes wishes, ReadWishes(request.header(), backend.shared_memory));
  CO_ASSIGN_OR_RETURN(const Callable callable,
                      Callable::OfKernel(kernel, std::move(attrs), InputNamesOf(request.header()),
                                         Runs::kOnce, job));
  CO_ASSIGN_OR_RETURN(PendingInputs pending, ReadInputs(request, callable, backend.shared_memory));
  CO_ASSIGN_OR_RETURN(const Tensors outputs, co_await callable.Serve(pending, job));
  std::vector<Port> ports(outputs.size());
  for (int i = 0; i < std::ssize(ports); ++i) {
    ports[i].outer.name = callable.OutputName(i);
    ports[i].position = i;
  }
  CO_RETURN_IF_ERROR(FindPorts(ports, wishes));
  CO_ASSIGN_OR_RETURN(InferReply reply,
                      co_await Grant(job, backend, wishes, outputs, /*batched=*/false));
  reply.header.set_model_name(std::string(kernel.name));
  co_return reply;
}

}  // namespace tensord
