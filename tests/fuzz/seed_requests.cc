#include "tests/fuzz/seed_requests.h"

#include "kernels/core/kernel_call.h"
#include "kernels/kernels.h"
#include "proto/attr_codec.h"
#include "proto/tensor_codec.h"

namespace tensord::testing {
namespace {

v1::ExecuteRequest AsCall(const Kernel& kernel) {
  const NamedArguments arguments = ParseArguments(kernel, kernel.example).value();
  v1::ExecuteRequest request;
  request.set_kernel(std::string(kernel.name));
  for (const auto& [name, tensor] : arguments.inputs) {
    (*request.mutable_inputs())[name] = EncodeTensor(tensor, v1::ENCODING_TYPED);
  }
  EncodeAttrs(arguments.attrs, *request.mutable_attrs());
  return request;
}

// The call, and after it what the engine would fold or fuse.
v1::ExecuteGraphRequest AsGraph(const v1::ExecuteRequest& call) {
  v1::ExecuteGraphRequest request;
  v1::Graph& graph = *request.mutable_graph();
  const auto add_node = [&graph](const std::string& name, const std::string& kernel) {
    v1::Graph::Node* const node = graph.add_nodes();
    node->set_name(name);
    node->set_kernel(kernel);
    return node;
  };
  v1::Graph::Node* const first = add_node("first", call.kernel());
  *first->mutable_attrs() = call.attrs();
  for (const auto& [name, tensor] : call.inputs()) {
    (*first->mutable_inputs())[name] = name;
    (*(request.inputs().empty() ? request.mutable_inputs() : graph.mutable_constants()))[name] =
        tensor;
  }
  (*graph.mutable_constants())["one"].add_float_val(1);
  add_node("sum", "Add")->mutable_inputs()->insert({{"a", "first:0"}, {"b", "one"}});
  add_node("last", "Relu")->mutable_inputs()->insert({"x", "sum"});
  graph.add_outputs("last");
  return request;
}

v1::SessionRequest AsSession(const v1::ExecuteRequest& call) {
  constexpr uint64_t kPrepared = 20;
  constexpr uint64_t kOutput = 30;
  v1::SessionRequest request;
  v1::Command::Prepare& prepare = *request.add_commands()->mutable_prepare();
  prepare.set_id(kPrepared);
  prepare.mutable_call()->set_kernel(call.kernel());
  *prepare.mutable_call()->mutable_attrs() = call.attrs();
  v1::Command::Run run;
  for (const auto& [name, tensor] : call.inputs()) {
    const uint64_t id = run.inputs_size() + 1;
    prepare.mutable_call()->add_input_names(name);
    run.add_inputs(id);
    v1::Command::Allocate& allocate = *request.add_commands()->mutable_allocate();
    allocate.set_id(id);
    allocate.set_dtype(tensor.dtype());
    *allocate.mutable_shape() = tensor.tensor_shape();
    v1::Command::Write& write = *request.add_commands()->mutable_write();
    write.set_id(id);
    *write.mutable_values() = EncodeTensor(DecodeTensor(tensor).value());
  }
  run.set_prepared(kPrepared);
  run.add_outputs(kOutput);
  run.set_consecutive_outputs(true);
  run.set_describe(true);
  *request.add_commands()->mutable_run() = run;
  *request.add_commands()->mutable_release()->mutable_ids() = run.inputs();
  request.add_commands()->mutable_read()->set_id(kOutput);
  return request;
}

std::string Tagged(FuzzedMethod method, const google::protobuf::Message& request) {
  return static_cast<char>(method) + request.SerializeAsString();
}

}  // namespace

std::vector<std::string> SeedRequests() {
  std::vector<std::string> seeds;
  for (const Kernel& kernel : AllKernels().kernels()) {
    const v1::ExecuteRequest call = AsCall(kernel);
    seeds.push_back(Tagged(FuzzedMethod::kExecute, call));
    seeds.push_back(Tagged(FuzzedMethod::kExecuteGraph, AsGraph(call)));
    seeds.push_back(Tagged(FuzzedMethod::kSession, AsSession(call)));
  }
  return seeds;
}

}  // namespace tensord::testing
