#include "server/formats/onnx/operator.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/status.h"
#include "server/engine/control_flow.h"
#include "server/engine/deferred.h"
#include "server/formats/onnx/operators/families.h"

namespace tensord::onnx {
namespace {

using Key = std::pair<std::string_view, std::string_view>;

Key KeyOf(const Operator& row) { return {row.domain, row.name}; }

bool IsUntyped(Value value) { return value && !value.type(); }
bool HasFreeSizes(Value value) { return value && !value.type()->ToStatic(); }

Values Lower(const Operator& row, const std::shared_ptr<const Invoked>& node, Builder& builder,
             const Values& operands, size_t outputs) {
  const auto later = [&]() -> Tracer {
    return [&row, node, outputs, name = builder.name()](Builder& inner, const Values& arguments) {
      inner.set_name(name);
      return Lower(row, node, inner, arguments, outputs);
    };
  };
  if (row.operands != Operands::kAny && std::ranges::any_of(operands, IsUntyped)) {
    return TraceWhenTyped(builder, later(), operands, outputs);
  }
  Op op(builder, *node, operands, outputs);
  if (row.operands == Operands::kWidened) op.Widen();
  Values results = row.lower(op);
  if (row.operands == Operands::kWidened)
    std::ranges::transform(results, results.begin(), [&](Value y) { return op.Narrow(y); });
  if (absl::IsFailedPrecondition(builder.status()) && row.operands != Operands::kAny &&
      (!op.missed().empty() || std::ranges::any_of(operands, HasFreeSizes))) {
    builder.TakeStatus().IgnoreError();
    return TraceWhenKnown(builder, later(), operands, op.missed(), outputs);
  }
  // This domain's operators gain attributes without a new version.
  if (const auto unread = op.Unread(); unread && row.domain == kMicrosoft) {
    op.Fail("attribute %s is not supported", Quote(*unread));
  }
  results.resize(outputs);
  for (size_t i = 0; i < outputs; ++i) {
    if (results[i]) continue;
    const bool is_named = i < node->outputs.size() && node->outputs[i];
    results[i] =
        is_named ? op.Fail("output %d is not supported", i) : builder.Scalar(0, DType::kFloat32);
  }
  return results;
}

}  // namespace

const std::vector<Operator>& AllOperators() {
  static const auto* const rows = [] {
    auto* all = new std::vector<Operator>();
    for (const auto family :
         {ElementwiseOperators, ShapeOperators,     SlicingOperators,       IndexingOperators,
          ReductionOperators,   ProductOperators,   NormalizationOperators, ConvolutionOperators,
          PoolingOperators,     ResizeOperators,    SamplingOperators,      DetectionOperators,
          RecurrentOperators,   AttentionOperators, QuantizationOperators,  ControlOperators,
          SequenceOperators,    RandomOperators,    SignalOperators,        StringOperators,
          TreeOperators,        PredictorOperators, FeatureOperators,       TransformerOperators}) {
      std::ranges::move(family(), std::back_inserter(*all));
    }
    std::ranges::sort(*all, {}, KeyOf);
    return all;
  }();
  return *rows;
}

int LatestOpset(std::string_view domain) {
  if (domain == kStandard) return 29;
  if (domain == kClassical) return 5;
  return domain == kMicrosoft ? 1 : 0;
}

const Operator* FindOperator(std::string_view domain, std::string_view name, int64_t version) {
  const auto found = std::ranges::equal_range(AllOperators(), Key(domain, name), {}, KeyOf);
  const bool fits = !found.empty() && version >= found[0].since && version <= LatestOpset(domain);
  return fits ? &found[0] : nullptr;
}

Script::Lowering LoweringOf(const Operator& row, Invoked node) {
  return [&row, node = std::make_shared<const Invoked>(std::move(node))](
             Builder& builder, const Values& operands, size_t outputs) {
    return Lower(row, node, builder, operands, outputs);
  };
}

Lowering Kernel(std::string_view name, size_t inputs) {
  return [name, inputs](Op& op) {
    Values operands;
    for (size_t i = 0; i < inputs; ++i) operands.push_back(op[i]);
    return op.builder().Call(name, operands);
  };
}

}  // namespace tensord::onnx
