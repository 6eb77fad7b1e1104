#include "server/engine/rewrite/rewrite.h"

#include <algorithm>
#include <mutex>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/node_hash_map.h"
#include "kernels/core/status_macros.h"
#include "server/engine/rewrite/elementwise_groups.h"
#include "server/engine/rewrite/rule.h"

namespace tensord {
namespace {

// The rules of one pass over the graph, by the kernel at their root.
struct Phase {
  struct Entry {
    Rule rule;
    Pattern pattern;
  };

  Phase(const std::vector<Rules>& lists, int64_t growth, const Registry& registry)
      : growth(growth) {
    for (const Rules& rules : lists) {
      for (const Rule& rule : rules) {
        const auto entry =
            std::make_shared<Entry>(Entry{rule, Pattern::Parse(rule.pattern, registry)});
        const std::vector<const Kernel*> roots = entry->pattern.Roots();
        for (const Kernel& kernel : registry.kernels()) {
          // A pattern that is only a name stands for any pointwise kernel.
          if (std::ranges::count(roots, &kernel) || (roots[0] == nullptr && kernel.pointwise)) {
            by_root[&kernel].push_back(entry);
          }
        }
      }
    }
  }

  absl::flat_hash_map<const Kernel*, std::vector<std::shared_ptr<const Entry>>> by_root;
  int64_t growth;  // How many times larger than its inputs a folded constant may be.
};

// Weights in a narrow dtype are widened last, when no product has taken them as they are.
const std::vector<Phase>& PhasesFor(const Registry& registry) {
  static std::mutex mutex;
  static auto* const phases = new absl::node_hash_map<const Registry*, std::vector<Phase>>();
  const std::lock_guard lock(mutex);
  std::vector<Phase>& own = (*phases)[&registry];
  if (own.empty()) {
    const Rules always = NormalFormRules();
    own = {{{always}, 1, registry},
           {{always, ActivationRules(), NormalizationRules(), AttentionRules()}, 1, registry},
           {{always, LayoutRules()}, 1, registry},
           {{always, QuantizationRules(), ProductRules()}, 1, registry},
           {{always, QuantizationRules(), ProductRules()}, 8, registry},
           {{PackingRules()}, 8, registry}};
  }
  return own;
}

// Changes a graph in place. A replaced value forwards to its replacement, and what nothing depends
// on any more goes at once, constants too.
class Rewriter {
 public:
  explicit Rewriter(Builder& builder)
      : builder_(builder), graph_(builder.graph()), fuel_(64 * std::ssize(graph_.order) + 1024) {
    Grow();
    for (const ValueId output : graph_.outputs) ++uses_[output];
    Adopt(graph_.order);
    DropUnused(graph_.order, 0);
  }

  absl::Status Run(const Phase& phase) {
    pending_.assign(graph_.order.rbegin(), graph_.order.rend());
    graph_.order.clear();
    while (!pending_.empty()) {
      RETURN_IF_ERROR(builder_.environment().Checkpoint());
      const int index = pending_.back();
      pending_.pop_back();
      if (gone_[index]) continue;
      Node& node = graph_.nodes[index];
      for (ValueId& input : node.inputs) input = Current(input);
      if (node.call != nullptr) {
        RETURN_IF_ERROR(CanFold(node, phase) ? Fold(node) : ApplyRules(node, phase));
      }
      if (!gone_[index]) graph_.order.push_back(index);
    }
    return absl::OkStatus();
  }

  absl::Status Finish() {
    std::erase_if(graph_.order, [this](int index) { return gone_[index]; });
    for (const int index : graph_.order) RETURN_IF_ERROR(UpdateFeeds(graph_.nodes[index]));
    for (ValueId& output : graph_.outputs) output = Current(output);
    return absl::OkStatus();
  }

 private:
  void Grow() {
    while (forward_.size() < graph_.values.size())
      forward_.push_back(static_cast<ValueId>(forward_.size()));
    uses_.resize(graph_.values.size());
    gone_.resize(graph_.nodes.size());
  }

  ValueId Current(ValueId value) {
    while (forward_[value] != value) value = forward_[value] = forward_[forward_[value]];
    return value;
  }

  void Adopt(std::span<const int> nodes) {
    for (const int index : nodes) {
      graph_.nodes[index].ForEachDependency([this](ValueId value) { ++uses_[Current(value)]; });
    }
  }

  // Drops `value` if nothing uses it, and then what only it depended on.
  void Drop(ValueId value) {
    absl::InlinedVector<ValueId, 8> unused = {value};
    while (!unused.empty()) {
      ValueInfo& info = graph_.values[unused.back()];
      const bool is_used = uses_[unused.back()] > 0;
      unused.pop_back();
      if (is_used) continue;
      info.constant = {};
      if (info.producer == kNone || gone_[info.producer]) continue;
      Node& node = graph_.nodes[info.producer];
      if (std::ranges::any_of(node.outputs, [this](ValueId id) { return uses_[id] > 0; })) continue;
      gone_[info.producer] = true;
      node.ForEachDependency([&](ValueId id) {
        if (--uses_[Current(id)] == 0) unused.push_back(Current(id));
      });
      node.control = nullptr;
    }
  }

  void DropUnused(std::span<const int> nodes, ValueId first_value) {
    for (auto value = static_cast<ValueId>(graph_.values.size()); value-- > first_value;)
      Drop(value);
    for (const int index : nodes)
      gone_[index] = gone_[index] || graph_.nodes[index].outputs.empty();
  }

  void Forward(ValueId from, ValueId to) {
    forward_[from] = to;
    uses_[to] += std::exchange(uses_[from], 0);
  }

  bool CanFold(const Node& node, const Phase& phase) const {
    constexpr int64_t kFreeBytes = 1 << 20;
    constexpr Nanoseconds kMaxCost = 10e9;
    if (builder_.options().weights == nullptr || node.step == nullptr ||
        node.call->kernel().random || node.step->cost() > kMaxCost) {
      return false;
    }
    int64_t bytes = 0;
    for (const ValueId input : node.inputs) {
      if (!graph_.values[input].constant.has_value()) return false;
      bytes += graph_.values[input].constant.bytes();
    }
    bytes = phase.growth > 1 ? std::max(bytes * phase.growth, kFreeBytes) : bytes;
    for (const TensorSpec& output : node.step->outputs())
      bytes = SaturatingAdd(bytes, -output.bytes());
    return bytes >= 0;
  }

  absl::Status Fold(const Node& node) {
    absl::StatusOr<Tensors> results = builder_.Evaluate(node);
    if (!results.ok()) return InNode(results.status(), node);
    const auto first_value = static_cast<ValueId>(graph_.values.size());
    for (size_t i = 0; i < node.outputs.size(); ++i) builder_.Constant(std::move((*results)[i]));
    Grow();
    for (int i = 0; i < std::ssize(node.outputs); ++i) Forward(node.outputs[i], first_value + i);
    ++graph_.rewrites["folded constant"];
    Drop(node.outputs[0]);
    DropUnused({}, first_value);
    return builder_.status();
  }

  absl::Status ApplyRules(const Node& node, const Phase& phase) {
    const auto entries = phase.by_root.find(&node.call->kernel());
    if (entries == phase.by_root.end() || node.outputs.size() != 1 || fuel_ <= 0)
      return absl::OkStatus();
    for (const auto& entry : entries->second) {
      const Rule& rule = entry->rule;
      const bool done =
          entry->pattern.Find({builder_, node.outputs[0]}, uses_, [&](const Match& match) {
            if (!rule.shares && !IsExclusive(match)) return false;
            const bool replaced =
                (rule.when == nullptr || rule.when(match)) && Replace(rule, match);
            if (absl::IsInvalidArgument(builder_.status()) ||
                absl::IsFailedPrecondition(builder_.status())) {
              builder_.TakeStatus().IgnoreError();
            }
            return replaced || !builder_.ok();
          });
      if (done) break;
    }
    return builder_.status();
  }

  // Whether only the match's own nodes read what its inner nodes make.
  bool IsExclusive(const Match& match) const {
    auto nodes = match.nodes;
    std::ranges::sort(nodes);
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    for (const Node* inner : nodes) {
      for (const ValueId output : inner->outputs) {
        int64_t inside = 0;
        for (const Node* reader : nodes) inside += std::ranges::count(reader->inputs, output);
        if (output != match.root.id() && inside != uses_[output]) return false;
      }
    }
    return true;
  }

  bool CanStandFor(Value value, Value root, std::span<const int> added) {
    if (!builder_.ok() || !value.type() || value == root || value.dtype() != root.dtype() ||
        !std::ranges::equal(value.dims(), root.dims(), std::not_fn(Differ))) {
      return false;
    }
    // A formula may measure the root itself, or a value that is no longer computed.
    bool is_computable = true;
    for (const int index : added) {
      graph_.nodes[index].ForEachDependency([&](ValueId id) {
        const int producer = graph_.values[Current(id)].producer;
        is_computable &= Current(id) != root.id() && (producer == kNone || !gone_[producer]);
      });
    }
    return is_computable;
  }

  bool Replace(const Rule& rule, const Match& match) {
    const auto first_value = static_cast<ValueId>(graph_.values.size());
    const size_t placed = graph_.order.size();
    builder_.set_name(match.root.producer()->name);
    const Value value = rule.with(match);
    const std::vector<int> added(graph_.order.begin() + static_cast<ptrdiff_t>(placed),
                                 graph_.order.end());
    graph_.order.resize(placed);
    Grow();
    const bool fits = CanStandFor(value, match.root, added);
    Adopt(added);
    if (fits) {
      --fuel_;
      ++graph_.rewrites[rule.name];
      // The sizes that follow are formulas of the root's.
      if (value.id() >= first_value && value.constant() == nullptr) {
        graph_.values[value.id()].type = match.root.type();
      }
      Forward(match.root.id(), value.id());
      Drop(match.root.id());
      pending_.insert(pending_.end(), added.rbegin(), added.rend());
    }
    DropUnused(added, first_value);
    return fits;
  }

  absl::Status UpdateFeeds(Node& node) {
    const auto current = [this](int64_t id) -> Size {
      const ValueId value = Current(ValueOfSymbol(id));
      const ValueInfo& info = graph_.values[value];
      const bool is_constant = info.producer == kNone && value >= graph_.input_count;
      return is_constant ? info.type->dims[AxisOfSymbol(id)] : SymbolOf(value, AxisOfSymbol(id));
    };
    for (Feed& feed : node.feeds) {
      for (Size& formula : feed.formulas) formula = formula.Substitute(current);
      if (feed.tensor == kNone) continue;
      feed.tensor = Current(feed.tensor);
      const Tensor& folded = graph_.values[feed.tensor].constant;
      if (!folded.has_value()) continue;
      auto call = std::make_shared<KernelCall>(*node.call);
      ASSIGN_OR_RETURN(AttrValue::List items, AttrItems(folded));
      RETURN_IF_ERROR(InNode(call->Set(std::exchange(feed.attr, ""), std::move(items)), node));
      node.call = std::move(call);
    }
    std::erase_if(node.feeds, [](const Feed& feed) { return feed.attr.empty(); });
    return absl::OkStatus();
  }

  Builder& builder_;
  Graph& graph_;
  int64_t fuel_;                  // The replacements left, in case rules undo each other.
  std::vector<ValueId> forward_;  // By value.
  std::vector<int> uses_;         // By value.
  std::vector<bool> gone_;        // By node.
  std::vector<int> pending_;      // The nodes that this phase has yet to visit, the next one last.
};

}  // namespace

absl::Status Rewrite(Builder& builder) {
  Rewriter rewriter(builder);
  for (const Phase& phase : PhasesFor(*builder.options().registry)) {
    RETURN_IF_ERROR(rewriter.Run(phase));
  }
  RETURN_IF_ERROR(rewriter.Finish());
  return GroupElementwise(builder.graph(), builder.environment());
}

}  // namespace tensord
