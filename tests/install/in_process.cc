// Runs a kernel with no server.

#include <iostream>

#include "kernels/core/kernel_call.h"
#include "kernels/core/literal.h"
#include "kernels/kernels.h"

int main() {
  tensord::ThreadPool pool(2);
  const tensord::Cancellation cancellation;
  const tensord::Kernel& minimum = *tensord::AllKernels().Find("Minimum").value();
  const auto arguments = tensord::ParseArguments(minimum, "a=[1,5,3] b=2").value();
  const auto outputs = tensord::RunKernel(minimum, arguments, {pool, cancellation}).value();
  std::cout << tensord::FormatTensor(outputs[0]) << '\n';
}
