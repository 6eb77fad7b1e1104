// Constant weights are laid out once, in the order in which their product reads them.

#include <algorithm>
#include <map>
#include <mutex>

#include "kernels/linalg/units.h"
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

// However much larger the result is than the weights.
Value Folded(Value result) {
  Builder& builder = result.builder();
  if (result.producer() == nullptr) return result;
  const absl::StatusOr<Tensors> results = builder.Evaluate(*result.producer());
  return results.ok() ? builder.Constant(builder.options().weights->Share((*results)[0]))
                      : builder.Fail(results.status());
}

bool SuitsWinograd(const Match& m) {
  const Attrs& attrs = m.root.attrs();
  const bool runs_on_tiles = m.builder().options().bfloat16 && linalg::AvailableUnits().tiles;
  return attrs.Declares("groups") && GroupsOf(attrs) == 1 && HasUnitStrides(m.root) &&
         !runs_on_tiles && IsFiniteConstant(m["w"]) &&
         nn::SuitsWinograd(m["w"].constant()->shape());
}

Value Pack(const Match& m) {
  Builder& builder = m.builder();
  const Attrs& attrs = m.root.attrs();
  const Kernel& product = m.root.producer()->call->kernel();
  const linalg::Units units = linalg::AvailableUnits();
  const bool are_bytes = ElementBytes(m["w"].dtype()) == 1;
  const bool are_rounded =
      !are_bytes && builder.options().bfloat16 && !HasFlag(attrs, "transposeA");
  const Value weights = are_rounded ? Folded(Cast(m["w"], DType::kBFloat16)) : m["w"];
  const bool for_dots = are_bytes ? units.byte_dots : are_rounded && units.bfloat16_dots;
  const Args layout = {{"count", GroupsOf(attrs)},
                       {"transposed", HasFlag(attrs, "transposeB")},
                       {"forDots", for_dots}};
  Args changes = {{product.inputs[1].name,
                   Folded(builder.CallAll(linalg::PackKernel(), {weights}, layout, 1)[0])},
                  {linalg::kPackedFrom, m["w"].dims()}};
  if (SuitsWinograd(m)) {
    const Args points = {{"forDots", for_dots}};
    changes.emplace_back(nn::kWinogradFilter, Folded(builder.CallAll(nn::WinogradFilterKernel(),
                                                                     {m["w"]}, points, 1)[0]));
  }
  return builder.CallLike(m.root, PackedVariantOf(product), changes);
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
         tensor->dim(HasFlag(attrs, "transposeB") ? -2 : -1) / GroupsOf(attrs) >= kMinColumns;
}

Rules PackingRules() {
  return {
      {.name = "packed floats",
       .pattern = kFloatProduct,
       .when =
           [](const Match& m) {
             return IsFloat32(m["x"]) && CanPack(m, m["w"]) &&
                    (IsFloat32(m["w"]) || m["w"].dtype() == DType::kFloat16);
           },
       .with = Pack},
      {.name = "packed integers",
       .pattern = kIntegerProduct,
       .when = [](const Match& m) { return CanPack(m, m["w"]); },
       .with = Pack},
  };
}

}  // namespace tensord
