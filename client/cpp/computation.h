// What a server is asked to compute.

#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/attrs.h"
#include "kernels/core/tensor.h"
#include "tensord/v1/compute.pb.h"

namespace tensord::client {

// Keyed by the names of a computation's inputs.
template <class T>
using Named = std::vector<std::pair<std::string, T>>;

// A kernel with its attributes, a graph or a stored model. Immutable, and cheap to copy.
class Computation {
 public:
  static Computation Kernel(std::string name, const AttrMap& attrs = {});
  static Computation Graph(v1::Graph graph);
  static Computation Model(std::string name);

  // It has no `input_names`.
  const v1::Command::Call& proto() const { return *call_; }

 private:
  explicit Computation(std::shared_ptr<const v1::Command::Call> call) : call_(std::move(call)) {}

  std::shared_ptr<const v1::Command::Call> call_;
};

// Puts a graph together; the server checks it. Each member that names a new value returns that
// name, so that calls can nest. A node's later outputs are "NAME:1", "NAME:2", ...
class GraphBuilder {
 public:
  // A size of -1 takes any size. Only a model file has to declare its inputs.
  std::string Input(std::string name, DType dtype, const Dims& dims);
  std::string Constant(std::string name, const Tensor& tensor);
  std::string Node(std::string name, std::string kernel, const Named<std::string>& inputs,
                   const AttrMap& attrs = {});

  // Serialized, the result is a model file. Leaves the builder empty.
  v1::Graph Build(const std::vector<std::string>& outputs);

 private:
  v1::Graph graph_;
};

}  // namespace tensord::client
