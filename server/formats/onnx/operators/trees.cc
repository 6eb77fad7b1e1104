// Ensembles of trees, from the two ways in which ai.onnx.ml lists them.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "server/formats/onnx/expressions.h"
#include "server/formats/onnx/operators/families.h"
#include "server/formats/onnx/operators/forest.h"
#include "server/formats/onnx/operators/scores.h"

namespace tensord::onnx {
namespace {

// In the order of TreeEnsemble's numbers for them.
constexpr std::array<std::pair<std::string_view, uint8_t>, 7> kModes = {{
    {"BRANCH_LEQ", Forest::kBelow | Forest::kEqual},
    {"BRANCH_LT", Forest::kBelow},
    {"BRANCH_GTE", Forest::kAbove | Forest::kEqual},
    {"BRANCH_GT", Forest::kAbove},
    {"BRANCH_EQ", Forest::kEqual},
    {"BRANCH_NEQ", Forest::kBelow | Forest::kAbove | Forest::kMissing},
    {"BRANCH_MEMBER", Forest::kEqual},
}};

// An attribute that has as many items as its kin.
template <class List>
List Sized(const Op& op, std::string_view name, List items, size_t count) {
  op.Require(items.size() == count, "%s must have %d items, but has %d", name, count, items.size());
  items.resize(count);
  return items;
}

Dims Column(const Op& op, const std::string& name, size_t count) {
  return Sized(op, name, op.Ints(name), count);
}

std::vector<double> Numbers(const Op& op, const std::string& name, size_t count) {
  return Sized(op, name, op.Floats(op.Has(name + "_as_tensor") ? name + "_as_tensor" : name),
               count);
}

int32_t Narrow(int64_t number) {
  return static_cast<int32_t>(std::clamp<int64_t>(number, -1, std::numeric_limits<int32_t>::max()));
}

// Without their links.
std::vector<Forest::Branch> ReadBranches(const Op& op, const Dims& modes,
                                         const std::string& thresholds_name) {
  const size_t count = modes.size();
  const Dims features = Column(op, "nodes_featureids", count);
  const std::vector<double> thresholds = Numbers(op, thresholds_name, count);
  Dims missing = op.Ints("nodes_missing_value_tracks_true");
  missing.resize(count);
  std::vector<Forest::Branch> branches(count);
  for (size_t i = 0; i < count; ++i) {
    if (!op.Require(modes[i] >= 0 && modes[i] < std::ssize(kModes), "node %d has an unknown mode",
                    i))
      break;
    branches[i] = {.threshold = thresholds[i],
                   .feature = Narrow(features[i]),
                   .holds_for = static_cast<uint8_t>(kModes[modes[i]].second |
                                                     (missing[i] != 0 ? Forest::kMissing : 0))};
  }
  return branches;
}

// Branches and leaves are in one list, each named by its tree and its number there.
Forest ReadNamedNodes(const Op& op, const std::string& vote) {
  const std::vector<std::string> names = op.Strings("nodes_modes");
  const size_t count = names.size();
  Dims modes;
  for (const std::string& name : names) {
    modes.push_back(name == "LEAF" ? 0 : std::ranges::find(kModes, name, [](const auto& mode) {
                                           return mode.first;
                                         }) - kModes.begin());
  }
  const std::vector<Forest::Branch> nodes = ReadBranches(op, modes, "nodes_values");
  const Dims trees = Column(op, "nodes_treeids", count);
  const Dims ids = Column(op, "nodes_nodeids", count);
  const std::array<Dims, 2> next = {Column(op, "nodes_falsenodeids", count),
                                    Column(op, "nodes_truenodeids", count)};
  Forest forest;
  absl::flat_hash_map<std::pair<int64_t, int64_t>, Forest::Link> links;
  absl::flat_hash_set<int64_t> begun;
  for (size_t i = 0; i < count; ++i) {
    const Forest::Link link = names[i] == "LEAF" ? ~Narrow(std::ssize(forest.leaves))
                                                 : Narrow(std::ssize(forest.branches));
    if (link < 0) forest.leaves.emplace_back();
    if (link >= 0) forest.branches.push_back(nodes[i]);
    op.Require(links.emplace(std::pair(trees[i], ids[i]), link).second, "tree %d has node %d twice",
               trees[i], ids[i]);
    if (begun.insert(trees[i]).second) forest.roots.push_back(link);
  }
  const auto find = [&](int64_t tree, int64_t id) {
    const auto found = links.find(std::pair(tree, id));
    return op.Require(found != links.end(), "tree %d has no node %d", tree, id) ? found->second : 0;
  };
  for (size_t i = 0, branch = 0; i < count; ++i) {
    if (names[i] != "LEAF")
      forest.branches[branch++].next = {find(trees[i], next[0][i]), find(trees[i], next[1][i])};
  }
  const Dims targets = op.Ints(vote + "_ids");
  const Dims vote_trees = Column(op, vote + "_treeids", targets.size());
  const Dims vote_ids = Column(op, vote + "_nodeids", targets.size());
  const std::vector<double> weights = Numbers(op, vote + "_weights", targets.size());
  for (size_t i = 0; i < targets.size(); ++i) {
    if (const Forest::Link link = find(vote_trees[i], vote_ids[i]); link < 0)
      forest.leaves[~link].push_back({targets[i], weights[i]});
  }
  return forest;
}

// Branches and leaves have a list each.
Forest ReadNumberedNodes(const Op& op) {
  const Dims modes = op.Ints("nodes_modes");
  Forest forest;
  forest.branches = ReadBranches(op, modes, "nodes_splits");
  for (int side = 0; const std::string name : {"nodes_false", "nodes_true"}) {
    const Dims ids = Column(op, name + "nodeids", modes.size());
    const Dims is_leaf = Column(op, name + "leafs", modes.size());
    for (size_t i = 0; i < modes.size(); ++i)
      forest.branches[i].next[side] = is_leaf[i] != 0 ? ~Narrow(ids[i]) : Narrow(ids[i]);
    ++side;
  }
  // Each set ends with a NaN.
  const std::vector<double> members = op.Floats("membership_values");
  auto member = members.begin();
  for (size_t i = 0; i < modes.size(); ++i) {
    if (modes[i] != std::ssize(kModes) - 1) continue;
    const auto end = std::find_if(member, members.end(), [](double x) { return std::isnan(x); });
    forest.branches[i].set = Narrow(std::ssize(forest.sets));
    std::ranges::sort(forest.sets.emplace_back(member, end));
    member = end == members.end() ? end : end + 1;
  }
  const Dims targets = op.Ints("leaf_targetids");
  const std::vector<double> weights = Numbers(op, "leaf_weights", targets.size());
  for (size_t i = 0; i < targets.size(); ++i) forest.leaves.push_back({{targets[i], weights[i]}});
  for (const int64_t root : op.Ints("tree_roots")) forest.roots.push_back(Narrow(root));
  return forest;
}

// As float64.
Value Scores(const Op& op, Forest forest, int64_t targets, std::string_view aggregate) {
  const Value x = Cast(Features(op), DType::kFloat64);
  forest.targets = targets;
  if (aggregate.starts_with('M'))
    forest.aggregate = aggregate == "MIN" ? Forest::Aggregate::kMin : Forest::Aggregate::kMax;
  if (const absl::Status status = forest.Check(op.Fixed(x.dim(1))); !status.ok())
    return op.Fail("%s", ToStd(status.message()));
  constexpr int64_t kBytesPerNode = 56;
  auto charge =
      MemoryCharge::Make(op.builder().environment().account,
                         kBytesPerNode * (std::ssize(forest.branches) + std::ssize(forest.leaves)));
  if (!charge.ok()) return op.builder().Fail(charge.status());
  forest.charge = *std::move(charge);
  forest.LayOutSteps();
  const auto trees = static_cast<double>(forest.roots.size());
  const Value y = Compute("trees", {x}, {DType::kFloat64, {x.dim(0), targets}},
                          [forest = std::make_shared<const Forest>(std::move(forest))](
                              const Environment& environment, std::span<Tensor> in) {
                            return forest->Score(environment, in[0]);
                          });
  return Plus(aggregate == "AVERAGE" ? y / trees : y,
              FirstOf(op, {"base_values_as_tensor", "base_values"}));
}

Value Regressor(Op& op) {
  return Transformed(op, Scores(op, ReadNamedNodes(op, "target"), op.Count("n_targets"),
                                op.Choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})));
}

Values Classifier(Op& op) {
  Forest forest = ReadNamedNodes(op, "class");
  const int64_t classes = op.Fixed(ClassLabels(op).dim(0));
  const Dims voted = op.Ints("class_ids");
  const bool has_one_score =
      classes == 2 && !voted.empty() && std::ranges::count(voted, voted[0]) == std::ssize(voted);
  if (!has_one_score) return Classified(op, Scores(op, std::move(forest), classes, "SUM"));
  // That score is the second class's, whichever the leaves name: a probability, or else a margin.
  bool is_probability = op.String("post_transform", "NONE") == "NONE";
  for (auto& leaf : forest.leaves) {
    for (Forest::Vote& vote : leaf) {
      vote.target = 1;
      is_probability &= vote.weight >= 0;
    }
  }
  const Value score = Slice(Scores(op, std::move(forest), classes, "SUM"), 1, 1, 1);
  return Classified(op, Concat({is_probability ? 1.0 - score : -score, score}, 1));
}

Value TreeEnsemble(Op& op) {
  constexpr std::array kAggregates = {"AVERAGE", "SUM", "MIN", "MAX"};
  const int64_t aggregate = op.Int("aggregate_function", 1);
  const int64_t transform = op.Int("post_transform", 0);
  if (!op.Require(
          aggregate >= 0 && aggregate < std::ssize(kAggregates) && transform >= 0 && transform <= 2,
          "aggregate_function must be 0 to 3, and post_transform 0 to 2"))
    return {};
  const Value y = Scores(op, ReadNumberedNodes(op), op.Count("n_targets"), kAggregates[aggregate]);
  return Cast(transform == 0 ? y : transform == 1 ? Softmax(y) : Sigmoid(y), op[0].dtype());
}

}  // namespace

std::vector<Operator> TreeOperators() {
  return {
      {"TreeEnsembleRegressor", Regressor, 1, kClassical},
      {"TreeEnsembleClassifier", Classifier, 1, kClassical},
      {"TreeEnsemble", TreeEnsemble, 1, kClassical},
  };
}

}  // namespace tensord::onnx
