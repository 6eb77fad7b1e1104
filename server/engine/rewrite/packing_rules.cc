// Constant weights are laid out once, in the order in which their product reads them.

#include <algorithm>
#include <map>
#include <mutex>

#include "kernels/linalg/weights.h"
#include "kernels/nn/winograd.h"
#include "server/engine/ir/weight_pool.h"
#include "server/engine/rewrite/rule.h"

namespace tensord {
namespace {

const Kernel& PackedVariantOf(const Kernel& product) {
  static std::mutex mutex;
  static auto* const variants = new std::map<const Kernel*, Kernel>();
  const std::lock_guard lock(mutex);
  const auto [variant, is_new] = variants->try_emplace(&product);
  if (is_new) variant->second = linalg::TakingPacked(product);
  if (is_new && product.name == "Convolution") {
    variant->second.inputs.push_back({.name = nn::kWinogradFilter, .arity = Arity::kOptional});
  }
  return variant->second;
}

int64_t GroupsOf(const Attrs& attrs) { return attrs.Declares("groups") ? attrs.Int("groups") : 1; }
bool IsTransposed(const Attrs& attrs) {
  return attrs.Declares("transposeB") && attrs.Bool("transposeB");
}

// However much larger the result is than the weights.
Value Folded(const Match& m, const Kernel& kernel, Args args) {
  Builder& builder = m.builder();
  const Value result = builder.CallAll(kernel, {m["w"]}, std::move(args), 1)[0];
  if (result.producer() == nullptr) return result;
  const absl::StatusOr<Tensors> results = builder.Evaluate(*result.producer());
  return results.ok() ? builder.Constant(builder.options().weights->Share((*results)[0])) : builder.Fail(results.status());
}

bool SuitsWinograd(const Match& m) {
  const Attrs& attrs = m.root.attrs();
  return attrs.Declares("groups") && GroupsOf(attrs) == 1 && IsFiniteConstant(m["w"]) && attrs.Has("strides") &&
         std::ranges::all_of(attrs.Ints("strides"), [](int64_t stride) { return stride == 1; }) &&
         nn::SuitsWinograd(m["w"].constant()->shape());
}

Value Pack(const Match& m) {
  const Attrs& attrs = m.root.attrs();
  const Kernel& product = m.root.producer()->call->kernel();
  Args changes = {{product.inputs[1].name, Folded(m, linalg::PackKernel(), {{"count", GroupsOf(attrs)}, {"transposed", IsTransposed(attrs)}})},
                  {linalg::kPackedFrom, m["w"].dims()}};
  if (SuitsWinograd(m)) changes.emplace_back(nn::kWinogradFilter, Folded(m, nn::WinogradFilterKernel(), {}));
  return m.builder().CallLike(m.root, PackedVariantOf(product), changes);
}

}  // namespace

bool CanPack(const Match& match, Value weights) {
  // Panels are padded, so fewer columns would be mostly zeros.
  constexpr int64_t kMinColumns = 4;
  const Attrs& attrs = match.root.attrs();
  const Tensor* tensor = weights.constant();
  if (!FoldsConstants(match) || tensor == nullptr || tensor->num_elements() == 0) return false;
  const bool is_depthwise = GroupsOf(attrs) > 1 && tensor->dim(-2) == 1;
  return (attrs.Declares("groups") ? !is_depthwise : tensor->rank() == 2) &&
         tensor->dim(IsTransposed(attrs) ? -2 : -1) / GroupsOf(attrs) >= kMinColumns;
}

Rules PackingRules() {
  return {
      {.name = "packed floats",
       .pattern = "_FusedMatMul(x, w, ...) | Convolution(x, w, ...)",
       .when =
           [](const Match& m) {
             return IsFloat32(m["x"]) && CanPack(m, m["w"]) &&
                    (IsFloat32(m["w"]) || m["w"].dtype() == DType::kFloat16);
           },
       .with = Pack},
      {.name = "packed integers",
       .pattern = "MatMulInteger(x, w, ...) | ConvolutionInteger(x, w, ...)",
       .when = [](const Match& m) { return CanPack(m, m["w"]); },
       .with = Pack},
  };
}

}  // namespace tensord
