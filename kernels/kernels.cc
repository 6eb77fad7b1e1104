#include "kernels/kernels.h"

#include <string_view>
#include <utility>
#include <vector>

#include "kernels/families.h"

namespace tensord {
namespace {

std::vector<Kernel> CollectFamilies() {
  std::vector<Kernel> all;
  const auto add = [&all](std::string_view family, std::vector<Kernel> kernels) {
    for (Kernel& kernel : kernels) {
      kernel.family = family;
      all.push_back(std::move(kernel));
    }
  };
  add("elementwise", ElementwiseKernels());
  add("reduce", ReduceKernels());
  add("layout", LayoutKernels());
  add("index", IndexKernels());
  add("linalg", LinalgKernels());
  add("nn", NnKernels());
  add("image", ImageKernels());
  add("signal", SignalKernels());
  add("sparse", SparseKernels());
  add("text", TextKernels());
  return all;
}

}  // namespace

const Registry& AllKernels() {
  static const auto* const registry = new Registry(CollectFamilies());
  return *registry;
}

}  // namespace tensord
