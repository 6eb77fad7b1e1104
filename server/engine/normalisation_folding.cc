#include "server/engine/normalisation_folding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/kernels.h"
#include "server/engine/products.h"

namespace tensord {
namespace {

using Source = ValueRef::Source;

// Null if the node has no such input.
ValueRef* InputOf(Graph::Node& node, std::string_view name) {
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (node.call->InputName(i) == name) return &node.inputs[i];
  }
  return nullptr;
}

// How a product's weights are laid out: runs of `run` elements that take turns among the channels.
struct WeightLayout {
  int64_t channels;
  int64_t run = 1;
};

std::optional<WeightLayout> LayoutOf(const KernelCall& call, const ProductKind& kind,
                                     const Tensor& weights) {
  if (weights.num_elements() == 0 || weights.rank() != (kind.is_convolution ? 4 : 2)) {
    return std::nullopt;
  }
  if (kind.plain == "DepthwiseConv2dNative") return WeightLayout{weights.shape().Product(2, 4)};
  if (!kind.is_convolution && call.attrs().Bool("transposeB")) {
    return WeightLayout{weights.dim(0), weights.dim(1)};
  }
  return WeightLayout{weights.dim(-1)};
}

// (x - mean) * scale / sqrt(variance + epsilon) + offset. Absent parameters are null.
struct Normalisation {
  ValueRef x;
  const Tensor* mean = nullptr;
  const Tensor* variance = nullptr;
  const Tensor* scale = nullptr;
  const Tensor* offset = nullptr;
  double epsilon = 0;
};

// The operands of a binary kernel.
struct ValueAndConstant {
  ValueRef value;
  const Tensor* constant;
};

// The nodes that a normalisation folds into.
struct Chain {
  Graph::Node* product = nullptr;
  ValueRef product_value;
  WeightLayout layout = {};
  const Tensor* added = nullptr;  // By an Add between the two.
};

class Folder {
 public:
  Folder(Graph& graph, const Environment& environment)
      : graph_(graph),
        environment_(environment),
        node_reads_(graph.nodes.size()),
        constant_reads_(graph.constants.size()) {
    const auto count = [this](ValueRef value) {
      if (value.source == Source::kNode) ++node_reads_[value.index];
      if (value.source == Source::kConstant) ++constant_reads_[value.index];
    };
    for (const Graph::Node& node : graph.nodes) std::ranges::for_each(node.inputs, count);
    for (const Graph::Output& output : graph.outputs) count(output.value);
  }

  absl::Status TryFold(Graph::Node& node) {
    const std::optional<Normalisation> normalisation = NormalisationEndingAt(node);
    if (!normalisation) return absl::OkStatus();
    const auto& [x, mean, variance, scale, offset, epsilon] = *normalisation;
    const std::optional<Chain> chain = FindChain(x);
    if (!chain || !HasPerChannelParameters(*normalisation, *chain)) return absl::OkStatus();
    // BatchMatMul, Multiply and Add may run in float64, where rounded weights would lose digits.
    if (variance == nullptr && chain->product->call->kernel().name == "BatchMatMul") {
      return absl::OkStatus();
    }

    const int64_t channels = chain->layout.channels;
    const Tensor* own_bias = Constant(InputOf(*chain->product, "bias"));
    ASSIGN_OR_RETURN(Tensor factors, Allocate({DType::kFloat64, {channels}}));
    ASSIGN_OR_RETURN(Tensor shifts, Allocate({DType::kFloat32, {channels}}));
    for (int64_t c = 0; c < channels; ++c) {
      const double factor = At(scale, c, 1) / std::sqrt(At(variance, c, 1) + epsilon);
      const double bias = At(own_bias, c, 0) + At(chain->added, c, 0);
      const auto shift = static_cast<float>((bias - At(mean, c, 0)) * factor + At(offset, c, 0));
      if (!std::isfinite(factor) || !std::isfinite(shift)) return absl::OkStatus();
      factors.mutable_data<double>()[c] = factor;
      shifts.mutable_data<float>()[c] = shift;
    }
    ASSIGN_OR_RETURN(Tensor weights,
                     Scaled(*Constant(&chain->product->inputs[1]), chain->layout, factors));
    if (!weights.has_value()) return absl::OkStatus();
    return Rewrite(node, *chain, std::move(weights), std::move(shifts));
  }

 private:
  // Null unless `value` is a float32 constant.
  const Tensor* Constant(const ValueRef* value) const {
    if (value == nullptr || value->source != Source::kConstant) return nullptr;
    const Tensor& tensor = graph_.constants[value->index];
    return tensor.dtype() == DType::kFloat32 ? &tensor : nullptr;
  }

  // Null unless `value` comes from a node that nothing else reads.
  Graph::Node* SoleSource(ValueRef value) const {
    const bool is_sole = value.source == Source::kNode && node_reads_[value.index] == 1;
    return is_sole ? &graph_.nodes[value.index] : nullptr;
  }

  // Nothing unless `node` calls the binary `kernel` with a constant on either side.
  std::optional<ValueAndConstant> OperandsOf(const Graph::Node* node,
                                             std::string_view kernel) const {
    if (node == nullptr || node->call->kernel().name != kernel) return std::nullopt;
    for (const int side : {0, 1}) {
      if (const Tensor* constant = Constant(&node->inputs[side])) {
        return ValueAndConstant{node->inputs[1 - side], constant};
      }
    }
    return std::nullopt;
  }

  std::optional<Normalisation> NormalisationEndingAt(Graph::Node& node) const {
    if (const auto sum = OperandsOf(&node, "Add")) {
      const auto scaled = OperandsOf(SoleSource(sum->value), "Multiply");
      if (!scaled) return std::nullopt;
      return Normalisation{.x = scaled->value, .scale = scaled->constant, .offset = sum->constant};
    }
    const auto is_constant = [this](const ValueRef& value) { return Constant(&value) != nullptr; };
    if (node.call->kernel().name != "FusedBatchNorm" ||
        !std::all_of(node.inputs.begin() + 1, node.inputs.end(), is_constant)) {
      return std::nullopt;
    }
    return Normalisation{.x = node.inputs[0],
                         .mean = Constant(InputOf(node, "mean")),
                         .variance = Constant(InputOf(node, "variance")),
                         .scale = Constant(InputOf(node, "scale")),
                         .offset = Constant(InputOf(node, "offset")),
                         .epsilon = node.call->attrs().Float("varianceEpsilon")};
  }

  static double At(const Tensor* values, int64_t channel, double otherwise) {
    return values == nullptr ? otherwise : values->data<float>()[channel % values->num_elements()];
  }

  absl::StatusOr<Tensor> Allocate(TensorSpec spec) const {
    return Tensor::Allocate(std::move(spec), environment_.account);
  }

  std::optional<Chain> FindChain(ValueRef x) const {
    Chain chain = {SoleSource(x), x};
    if (const auto sum = OperandsOf(chain.product, "Add")) {
      chain = {SoleSource(sum->value), sum->value, {}, sum->constant};
    }
    if (chain.product == nullptr || InputOf(*chain.product, "residual") != nullptr) {
      return std::nullopt;
    }
    const ProductKind* kind = LinearProductKind(*chain.product->call);
    if (kind == nullptr) return std::nullopt;
    // Weights that are shared stay as they are, since a copy for each reader has no bound.
    const ValueRef& weights = chain.product->inputs[1];
    if (Constant(&weights) == nullptr || constant_reads_[weights.index] != 1) return std::nullopt;
    const auto layout = LayoutOf(*chain.product->call, *kind, *Constant(&weights));
    if (!layout) return std::nullopt;
    chain.layout = *layout;
    return chain;
  }

  // Parameters of a higher rank than a matrix could change the result's shape.
  bool HasPerChannelParameters(const Normalisation& normalisation, const Chain& chain) const {
    const ValueRef* own_bias = InputOf(*chain.product, "bias");
    if (own_bias != nullptr && Constant(own_bias) == nullptr) return false;
    const int max_rank = Constant(&chain.product->inputs[1])->rank();
    const std::array parameters = {normalisation.mean,  normalisation.variance,
                                   normalisation.scale, normalisation.offset,
                                   chain.added,         Constant(own_bias)};
    return std::ranges::all_of(parameters, [&](const Tensor* values) {
      return values == nullptr ||
             (values->rank() <= max_rank && IsPerChannel(values->shape(), chain.layout.channels));
    });
  }

  // No tensor if a weight would overflow or vanish, which changes what infinite inputs give.
  absl::StatusOr<Tensor> Scaled(const Tensor& weights, WeightLayout layout,
                                const Tensor& factors) const {
    ASSIGN_OR_RETURN(Tensor scaled, Allocate(weights.spec()));
    for (int64_t i = 0; i < weights.num_elements(); ++i) {
      const float weight = weights.data<float>()[i];
      const auto product =
          static_cast<float>(weight * factors.data<double>()[i / layout.run % layout.channels]);
      if (!std::isfinite(product) || (product == 0 && weight != 0)) return Tensor();
      scaled.mutable_data<float>()[i] = product;
    }
    return scaled;
  }

  static absl::Status SetCall(Graph::Node& node, const Kernel& kernel,
                              std::array<std::string_view, 2> names, AttrMap attrs) {
    ASSIGN_OR_RETURN(KernelCall call, KernelCall::Make(kernel, names, std::move(attrs)));
    node.call = std::make_shared<const KernelCall>(std::move(call));
    return absl::OkStatus();
  }

  absl::Status Rewrite(Graph::Node& node, const Chain& chain, Tensor weights, Tensor shifts) {
    Graph::Node& product = *chain.product;
    graph_.constants[product.inputs[1].index] = std::move(weights);
    const std::shared_ptr<const KernelCall> call = product.call;
    product.inputs.resize(2);
    RETURN_IF_ERROR(SetCall(product, call->kernel(), {call->InputName(0), call->InputName(1)},
                            call->attrs().ToMap()));

    node.inputs = {chain.product_value,
                   {Source::kConstant, static_cast<int>(graph_.constants.size())}};
    graph_.constants.push_back(std::move(shifts));
    constant_reads_.push_back(1);
    ASSIGN_OR_RETURN(const Kernel* add, AllKernels().Find("Add"));
    return SetCall(node, *add, {"a", "b"}, {});
  }

  Graph& graph_;
  const Environment& environment_;
  std::vector<int> node_reads_;
  std::vector<int> constant_reads_;
};

}  // namespace

absl::Status FoldNormalisation(Graph& graph, const Environment& environment) {
  Folder folder(graph, environment);
  for (Graph::Node& node : graph.nodes) {
    RETURN_IF_ERROR(Checkpoint(environment));
    RETURN_IF_ERROR(folder.TryFold(node));
  }
  return absl::OkStatus();
}

}  // namespace tensord
