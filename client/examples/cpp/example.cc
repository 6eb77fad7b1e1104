// Calls the server at TENSORD_ADDRESS in three ways: a kernel, a graph and a session.

#include <iostream>
#include <vector>

#include "client/cpp/client.h"
#include "kernels/core/literal.h"
#include "kernels/core/status_macros.h"

namespace {

using tensord::FormatTensor;
using tensord::Tensor;
using tensord::client::Client;
using tensord::client::Computation;

absl::Status Run() {
  ASSIGN_OR_RETURN(const Client client, Client::Create());
  ASSIGN_OR_RETURN(const Tensor x, Tensor::Copy<float>({3}, std::vector<float>{1, 5, 3}));
  ASSIGN_OR_RETURN(const Tensor two, tensord::ParseTensor("2"));

  ASSIGN_OR_RETURN(const Tensor least, client.Run("Minimum", {{"a", x}, {"b", two}}));
  std::cout << FormatTensor(least) << "\n";  // float32[3]:[1,2,2]

  tensord::client::GraphBuilder builder;
  builder.Node("difference", "Sub", {{"a", "x"}, {"b", builder.Constant("two", two)}});
  builder.Node("y", "Relu", {{"x", "difference"}});
  const Computation excess = Computation::Graph(builder.Build({"y"}));
  ASSIGN_OR_RETURN(const auto outputs, client.Execute(excess, {{"x", x}}));
  std::cout << FormatTensor(outputs.tensors[0]) << "\n";  // float32[3]:[0,3,1]

  ASSIGN_OR_RETURN(auto session, client.OpenSession());
  const auto resident = session.Put(x);
  const auto squares = session.Run(Computation::Kernel("Square"), {{"x", resident}});
  ASSIGN_OR_RETURN(const Tensor result, session.Read(squares));
  std::cout << FormatTensor(result) << "\n";  // float32[3]:[1,25,9]
  return session.Close();
}

}  // namespace

int main() {
  const absl::Status status = Run();
  if (!status.ok()) std::cerr << status << "\n";
  return status.ok() ? 0 : 1;
}
