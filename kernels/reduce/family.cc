#include <utility>
#include <vector>

#include "kernels/core/shape_rule.h"
#include "kernels/families.h"
#include "kernels/reduce/kernels.h"

namespace tensord {
namespace {

Inferred InferArgExtreme(const SymbolicCall& call) {
  SymbolicSpec y = {DType::kInt32, call.input(0).dims};
  const std::optional<int> axis = AxisOf(call.attrs().Int("axis"), y.rank());
  if (!axis) return Inferred::Never();
  y.dims.erase(y.dims.begin() + *axis);
  return Inferred::One(std::move(y));
}

Inferred InferTopK(const SymbolicCall& call) {
  SymbolicSpec values = call.input(0);
  if (values.rank() == 0) return Inferred::Never();
  values.dims.back() = call.Int("k");
  return {{values, {DType::kInt32, values.dims}}};
}

}  // namespace

std::vector<Kernel> ReduceKernels() {
  std::vector<Kernel> kernels = {reduce::TopKKernel(), reduce::SoftmaxKernel(),
                                 reduce::BatchNormKernel(), reduce::MultinomialKernel()};
  for (const auto& group :
       {reduce::ReductionKernels(), reduce::ArgExtremeKernels(), reduce::ScanKernels(),
        reduce::NormalizationKernels(), reduce::LocalResponseKernels()}) {
    kernels.insert(kernels.end(), group.begin(), group.end());
  }
  return WithShapeRules(std::move(kernels), {{{"Softmax", "Cumsum", "Cumprod", "FusedBatchNorm",
                                               "LRN", "LayerNormalization", "RMSNormalization"},
                                              LikeFirstInput},
                                             {{"ArgMax", "ArgMin"}, InferArgExtreme},
                                             {{"TopK"}, InferTopK, {"k"}}});
}

}  // namespace tensord
