// Calls the server at TENSORD_ADDRESS.

#include <iostream>

#include "client/cpp/client.h"
#include "kernels/core/literal.h"

int main() {
  const auto client = tensord::client::Client::Create().value();
  const tensord::Tensor a = tensord::ParseTensor("[1,5,3]").value();
  const tensord::Tensor b = tensord::ParseTensor("2").value();
  const tensord::Tensor y = client.Run("Minimum", {{"a", a}, {"b", b}}).value();
  std::cout << tensord::FormatTensor(y) << '\n';
}
