#include "client/cpp/computation.h"

#include "proto/attr_codec.h"
#include "proto/tensor_codec.h"

namespace tensord::client {

Computation Computation::Kernel(std::string name, const AttrMap& attrs) {
  auto call = std::make_shared<v1::Command::Call>();
  call->set_kernel(std::move(name));
  if (!attrs.empty()) EncodeAttrs(attrs, *call->mutable_attrs());
  return Computation(std::move(call));
}

Computation Computation::Graph(v1::Graph graph) {
  auto call = std::make_shared<v1::Command::Call>();
  *call->mutable_graph() = std::move(graph);
  return Computation(std::move(call));
}

Computation Computation::Model(std::string name) {
  auto call = std::make_shared<v1::Command::Call>();
  call->set_model(std::move(name));
  return Computation(std::move(call));
}

std::string GraphBuilder::Input(std::string name, DType dtype, const Dims& dims) {
  v1::Graph::Input& input = *graph_.add_inputs();
  input.set_name(name);
  input.set_dtype(EncodeDType(dtype));
  EncodeShape(dims, *input.mutable_shape());
  return name;
}

std::string GraphBuilder::Constant(std::string name, const Tensor& tensor) {
  (*graph_.mutable_constants())[name] = EncodeTensor(tensor);
  return name;
}

std::string GraphBuilder::Node(std::string name, std::string kernel,
                               const Named<std::string>& inputs, const AttrMap& attrs) {
  v1::Graph::Node& node = *graph_.add_nodes();
  node.set_name(name);
  node.set_kernel(std::move(kernel));
  for (const auto& [input, value] : inputs) (*node.mutable_inputs())[input] = value;
  if (!attrs.empty()) EncodeAttrs(attrs, *node.mutable_attrs());
  return name;
}

v1::Graph GraphBuilder::Build(const std::vector<std::string>& outputs) {
  for (const std::string& output : outputs) graph_.add_outputs(output);
  graph_.set_format_version(1);
  return std::exchange(graph_, {});
}

}  // namespace tensord::client
