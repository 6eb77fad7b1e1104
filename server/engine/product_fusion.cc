#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "kernels/core/status_macros.h"
#include "kernels/kernels.h"
#include "server/engine/fusion.h"
#include "server/engine/products.h"

namespace tensord {
namespace {

using Operation = Dataflow::Operation;

constexpr int kNone = Dataflow::kNone;
constexpr int kMany = -2;

// From a kernel's name to the value of the attribute `activation` that does the same.
constexpr std::array<std::pair<std::string_view, const char*>, 6> kActivations = {{
    {"Relu", "relu"},
    {"Relu6", "relu6"},
    {"Elu", "elu"},
    {"Sigmoid", "sigmoid"},
    {"LeakyRelu", "leakyrelu"},
    {"Prelu", "prelu"},
}};

// A call of a fused kernel, as it is put together.
struct FusedCall {
  bool HasInput(std::string_view name) const { return std::ranges::count(names, name) > 0; }

  void AddInput(std::string name, int value) {
    names.push_back(std::move(name));
    values.push_back(value);
  }

  void SetAttr(std::string_view name, AttrValue value) {
    std::erase_if(attrs, [name](const auto& attr) { return attr.first == name; });
    attrs.emplace_back(name, std::move(value));
  }

  const Kernel& kernel;
  AttrMap attrs;
  std::vector<std::string> names;
  std::vector<int> values;
  std::vector<int> operations;  // Those whose work it does, in order.
};

class ProductFolder {
 public:
  ProductFolder(const Graph& graph, Dataflow& flow)
      : graph_(graph),
        flow_(flow),
        reader_(flow.values.size(), kNone),
        done_(flow.operations.size()) {
    for (const Dataflow::Operand& output : flow.outputs) reader_[output.value] = kMany;
    for (int index = 0; index < std::ssize(flow.operations); ++index) {
      for (const Dataflow::Operand& operand : flow.operations[index].operands) {
        reader_[operand.value] = reader_[operand.value] == kNone ? index : kMany;
      }
    }
  }

  void Fold(int index) {
    if (!IsFoldable(index)) return;
    const KernelCall& product = CallOf(index);
    const ProductKind* kind = LinearProductKind(product);
    if (kind == nullptr) return;
    const absl::StatusOr<const Kernel*> fused = AllKernels().Find(kind->fused);
    if (!fused.ok()) return;

    FusedCall call = {**fused, product.attrs().ToMap()};
    const auto& operands = flow_.operations[index].operands;
    for (int i = 0; i < std::ssize(operands); ++i) {
      call.AddInput(product.InputName(i), operands[i].value);
    }
    if (kind->is_convolution) TakePadding(product.attrs(), call);
    call.operations.push_back(index);
    while (TakeNext(call, &ProductFolder::TakeAddition)) {
    }
    TakeNext(call, &ProductFolder::TakeActivation);
    if (call.operations.size() > 1) Replace(flow_.operations[index].node, std::move(call));
  }

 private:
  const KernelCall& CallOf(int index) const {
    return *graph_.nodes[flow_.operations[index].node].call;
  }
  const TensorSpec& SpecOf(int value) const { return *flow_.values[value].spec; }
  const TensorSpec& OutputOf(int index) const { return flow_.operations[index].step->outputs()[0]; }

  // Whether the operation is still its node's own call, and on float32 alone.
  bool IsFoldable(int index) const {
    if (index < 0 || done_[index] || !flow_.operations[index].step) return false;
    return std::ranges::all_of(flow_.operations[index].operands, [this](const auto& operand) {
      return SpecOf(operand.value).dtype == DType::kFloat32;
    });
  }

  bool IsFiniteConstant(int value) {
    const Tensor* constant = flow_.values[value].constant;
    if (constant == nullptr) return false;
    const auto [entry, is_new] = finite_.try_emplace(value);
    if (is_new) {
      entry->second =
          std::ranges::all_of(constant->values<float>(), [](float x) { return std::isfinite(x); });
    }
    return entry->second;
  }

  // A convolution may skip its own padding, where explicit zeros turn an infinite weight into NaN.
  void TakePadding(const Attrs& convolution, FusedCall& call) {
    const int index = flow_.values[call.values[0]].producer;
    const auto* mode = convolution.Value("pad").get_if<std::string>();
    if (mode == nullptr || *mode != "valid" || reader_[call.values[0]] == kMany ||
        !IsFoldable(index) || CallOf(index).kernel().name != "PadV2") {
      return;
    }
    const Attrs& pad = CallOf(index).attrs();
    const auto amounts = pad.IntPairs("paddings");
    constexpr std::pair<int64_t, int64_t> kNoPadding = {0, 0};
    float fill = 0;
    if (pad.Has("constantValue") && !pad.Scalar("constantValue", DType::kFloat32, &fill).ok())
      return;
    if (fill != 0 || amounts.front() != kNoPadding || amounts.back() != kNoPadding ||
        !IsFiniteConstant(call.values[1])) {
      return;
    }
    call.SetAttr("pad", pad.Value("paddings"));
    call.values[0] = flow_.operations[index].operands[0].value;
    call.operations.push_back(index);
  }

  // Offers `take` the only reader of the call's result, if that gives a result of the same spec.
  bool TakeNext(FusedCall& call, bool (ProductFolder::*take)(int, int, FusedCall&) const) const {
    const Operation& last = flow_.operations[call.operations.back()];
    if (last.results.empty()) return false;
    const int value = last.results[0].value;
    const int index = reader_[value];
    if (!IsFoldable(index) || flow_.operations[index].step->outputs().size() != 1 ||
        OutputOf(index) != SpecOf(value) || !(this->*take)(index, value, call)) {
      return false;
    }
    call.operations.push_back(index);
    return true;
  }

  // The fused kernels add the bias first, and then the residual.
  bool TakeAddition(int index, int value, FusedCall& call) const {
    if (CallOf(index).kernel().name != "Add" || call.HasInput("residual")) return false;
    const auto& operands = flow_.operations[index].operands;
    const int addend = operands[operands[0].value == value ? 1 : 0].value;
    const Shape& shape = SpecOf(addend).shape;
    const bool is_whole = shape == SpecOf(value).shape;
    if (is_whole && IsInputName(call.kernel, "residual")) {
      call.AddInput("residual", addend);
    } else if (!call.HasInput("bias") && (is_whole || IsPerChannel(shape, SpecOf(value).dim(-1)))) {
      call.AddInput("bias", addend);
    } else {
      return false;
    }
    return true;
  }

  bool TakeActivation(int index, int value, FusedCall& call) const {
    const KernelCall& next = CallOf(index);
    const auto& operands = flow_.operations[index].operands;
    const std::string_view name = next.kernel().name;
    const auto* row =
        std::ranges::find_if(kActivations, [name](const auto& row) { return row.first == name; });
    if (row == kActivations.end() || operands[0].value != value) return false;
    if (name == "Prelu") {
      if (!IsPerChannel(SpecOf(operands[1].value).shape, SpecOf(value).dim(-1))) return false;
      call.AddInput("preluActivationWeights", operands[1].value);
    }
    if (name == "LeakyRelu") call.SetAttr("leakyreluAlpha", next.attrs().Value("alpha"));
    call.SetAttr("activation", row->second);
    return true;
  }

  // Changes nothing if the fused kernel refuses the call, as its limits may be narrower.
  void Replace(int node, FusedCall fused) {
    const std::vector<std::string_view> names(fused.names.begin(), fused.names.end());
    const auto call = KernelCall::Make(fused.kernel, names, std::move(fused.attrs));
    if (!call.ok()) return;
    const int last = fused.operations.back();
    Operation operation = {.node = node, .results = flow_.operations[last].results};
    std::vector<TensorSpec> specs;
    for (int source : call->order()) {
      operation.operands.push_back({fused.values[source]});
      specs.push_back(SpecOf(fused.values[source]));
    }
    absl::StatusOr<Step> step = call->Plan(specs);
    if (!step.ok() || step->outputs()[0] != OutputOf(last)) return;
    operation.step = *std::move(step);
    for (int index : fused.operations) {
      flow_.operations[index] = {};
      done_[index] = true;
    }
    flow_.operations[last] = std::move(operation);
  }

  const Graph& graph_;
  Dataflow& flow_;
  std::vector<int> reader_;  // By value: the one operation that reads it, once; or kMany.
  std::vector<bool> done_;   // By operation.
  absl::flat_hash_map<int, bool> finite_;
};

}  // namespace

absl::Status FoldIntoProducts(const Graph& graph, Dataflow& flow, const Environment& environment) {
  ProductFolder folder(graph, flow);
  for (int index = 0; index < std::ssize(flow.operations); ++index) {
    RETURN_IF_ERROR(Checkpoint(environment));
    folder.Fold(index);
  }
  return absl::OkStatus();
}

}  // namespace tensord
