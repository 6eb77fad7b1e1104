#include "server/formats/onnx/operators/forest.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/status.h"
#include "kernels/core/status_macros.h"

namespace tensord::onnx {
namespace {

constexpr Nanoseconds kCostPerTree = 30;

// Rows go down a tree side by side, so that their loads overlap. A few trees stay in the cache
// while a group of rows passes by.
constexpr int64_t kAbreast = 8;
constexpr int64_t kTreesAtOnce = 4;
constexpr int64_t kMaxGroup = 512;
constexpr int64_t kGroupElements = 16 << 10;

constexpr int64_t kLowestKey = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighestKey = std::numeric_limits<int64_t>::max();

// Keys are in the order of their numbers, which are not NaN.
int64_t KeyOf(double x) {
  const auto bits = std::bit_cast<int64_t>(x + 0.0);
  return bits < 0 ? bits ^ kHighestKey : bits;
}

bool Holds(const Forest::Branch& branch, Forest::Outcome outcome) {
  return (branch.holds_for & outcome) != 0;
}

Forest::Link Follow(const Forest& forest, const Forest::Branch& branch, const double* row) {
  const double x = row[branch.feature];
  const bool is_equal =
      branch.set < 0 ? x == branch.threshold
                     : !std::isnan(x) && std::ranges::binary_search(forest.sets[branch.set], x);
  const int outcome = std::isnan(x)          ? Forest::kMissing
                      : is_equal             ? Forest::kEqual
                      : x < branch.threshold ? Forest::kBelow
                                             : Forest::kAbove;
  return branch.next[(branch.holds_for & outcome) != 0 ? 1 : 0];
}

void Tally(const Forest& forest, Forest::Link leaf, double* scores) {
  for (const auto& [target, weight] : forest.leaves[~leaf]) {
    double& score = scores[target];
    score = forest.aggregate == Forest::Aggregate::kSum   ? score + weight
            : forest.aggregate == Forest::Aggregate::kMin ? std::fmin(score, weight)
                                                          : std::fmax(score, weight);
  }
}

using Links = std::array<Forest::Link, kAbreast>;

// Each gives the leaves that up to kAbreast rows reach.
template <int kCount>
Links Walk(const Forest& forest, int32_t tree, const int64_t* keys, int64_t columns) {
  const Forest::Step* const steps = forest.steps.data();
  std::array<uint32_t, kCount> at;
  at.fill(tree);
  for (uint32_t moved = 1; std::exchange(moved, 0) != 0;) {
#pragma GCC unroll 8
    for (int i = 0; i < kCount; ++i) {
      const Forest::Step& step = steps[at[i]];
      moved |= at[i] ^ step.next;
      at[i] = step.next + (keys[i * columns + step.column] > step.key ? 1 : 0);
    }
  }
  Links links = {};
  for (int i = 0; i < kCount; ++i) links[i] = forest.step_links[at[i]];
  return links;
}

Links Descend(const Forest& forest, Forest::Link root, const double* rows, int64_t count,
              int64_t features) {
  Links links;
  links.fill(root);
  for (bool moved = true; std::exchange(moved, false);) {
    for (int64_t i = 0; i < count; ++i) {
      if (links[i] < 0) continue;
      links[i] = Follow(forest, forest.branches[links[i]], rows + i * features);
      moved = true;
    }
  }
  return links;
}

// `keys` has room for those of the rows.
absl::Status ScoreGroup(const Forest& forest, const Environment& environment,
                        std::span<const double> rows, std::span<double> scores, int64_t* keys) {
  const int64_t count = std::ssize(scores) / forest.targets;
  const int64_t features = std::ssize(rows) / count;
  for (size_t i = 0; i < rows.size(); ++i) {
    keys[2 * i] = std::isnan(rows[i]) ? kLowestKey : KeyOf(rows[i]);
    keys[2 * i + 1] = std::isnan(rows[i]) ? kHighestKey : keys[2 * i];
  }
  const bool adds = forest.aggregate == Forest::Aggregate::kSum;
  std::ranges::fill(scores, adds ? 0 : std::numeric_limits<double>::quiet_NaN());
  const auto vote = [&](int32_t tree, int64_t row, int64_t abreast) {
    const auto walk = abreast == 1 ? Walk<1> : Walk<kAbreast>;
    const Links leaves =
        forest.steps.empty()
            ? Descend(forest, forest.roots[tree], rows.data() + row * features, abreast, features)
            : walk(forest, tree, keys + 2 * row * features, 2 * features);
    for (int64_t i = 0; i < abreast; ++i)
      Tally(forest, leaves[i], &scores[(row + i) * forest.targets]);
  };
  for (int32_t first = 0; first < std::ssize(forest.roots); first += kTreesAtOnce) {
    const int64_t end = std::min(first + kTreesAtOnce, std::ssize(forest.roots));
    for (int64_t row = 0, abreast = 0; row < count; row += abreast) {
      abreast = count - row >= kAbreast ? kAbreast : 1;
      for (int32_t tree = first; tree < end; ++tree) vote(tree, row, abreast);
      RETURN_IF_ERROR(environment.Checkpoint());
    }
  }
  if (!adds) std::ranges::replace_if(scores, [](double score) { return std::isnan(score); }, 0);
  return absl::OkStatus();
}

}  // namespace

absl::Status Forest::Check(int64_t features) const {
  const auto exists = [this](Link link) {
    return link >= 0 ? link < std::ssize(branches) : ~link < std::ssize(leaves);
  };
  std::vector<int> parents(branches.size());
  for (const Branch& branch : branches) {
    if (branch.feature < 0 || branch.feature >= features)
      return InvalidArgument("a tree reads feature %d, but the input has %d", branch.feature,
                             features);
    for (const Link link : branch.next) {
      if (!exists(link)) return InvalidArgument("a branch leads to a node that does not exist");
      if (link >= 0) ++parents[link];
    }
  }
  if (!std::ranges::all_of(roots, exists)) return InvalidArgument("a tree's root does not exist");
  // Taking away branches that have no parent leaves only circles.
  std::vector<Link> freed;
  for (Link link = 0; link < std::ssize(branches); ++link) {
    if (parents[link] == 0) freed.push_back(link);
  }
  for (size_t i = 0; i < freed.size(); ++i) {
    for (const Link link : branches[freed[i]].next) {
      if (link >= 0 && --parents[link] == 0) freed.push_back(link);
    }
  }
  if (freed.size() < branches.size()) return InvalidArgument("a tree has a cycle");
  for (const auto& leaf : leaves) {
    for (const Vote& vote : leaf) {
      if (vote.target < 0 || vote.target >= targets)
        return InvalidArgument("a leaf has target %d, but there are %d", vote.target, targets);
    }
  }
  return absl::OkStatus();
}

void Forest::LayOutSteps() {
  const auto is_threshold = [](const Branch& branch) {
    return branch.set < 0 && !std::isnan(branch.threshold) &&
           Holds(branch, kBelow) != Holds(branch, kAbove) &&
           branch.feature < std::numeric_limits<int32_t>::max() / 2;
  };
  if (branches.empty() || !std::ranges::all_of(branches, is_threshold)) return;
  step_links = roots;
  for (const Branch& branch : branches) {
    for (const Outcome outcome : {kBelow, kAbove})
      step_links.push_back(branch.next[Holds(branch, outcome) ? 1 : 0]);
  }
  for (const Link link : step_links) {
    if (link < 0) {
      steps.push_back({kHighestKey, 0, static_cast<int32_t>(steps.size())});
      continue;
    }
    const Branch& branch = branches[link];
    const auto goes_as_above = [&](Outcome outcome) {
      return Holds(branch, outcome) == Holds(branch, kAbove) ? 1 : 0;
    };
    steps.push_back({KeyOf(branch.threshold) - goes_as_above(kEqual),
                     2 * branch.feature + goes_as_above(kMissing),
                     static_cast<int32_t>(roots.size()) + 2 * link});
  }
}

absl::StatusOr<Tensor> Forest::Score(const Environment& environment, const Tensor& rows) const {
  ASSIGN_OR_RETURN(
      Tensor y, Tensor::Allocate({DType::kFloat64, {rows.dim(0), targets}}, environment.account));
  if (y.num_elements() == 0) return y;
  const int64_t features = rows.dim(1);
  const int64_t most = std::clamp(kGroupElements / (features + 1), kAbreast, kMaxGroup);
  const int64_t workers = environment.pool.size();
  const int64_t groups = CeilDiv(rows.dim(0), most * workers) * workers;
  const int64_t group = std::min(rows.dim(0), CeilDiv(rows.dim(0), groups * kAbreast) * kAbreast);
  const auto score_groups = [&](int64_t begin, int64_t end, int) -> absl::Status {
    ASSIGN_OR_RETURN(Tensor keys,
                     Tensor::Allocate({DType::kInt64, {group, features, 2}}, environment.account));
    for (int64_t first = begin * group; first < end * group; first += group) {
      const int64_t count = std::min(group, rows.dim(0) - first);
      RETURN_IF_ERROR(ScoreGroup(
          *this, environment, rows.values<double>().subspan(first * features, count * features),
          y.mutable_values<double>().subspan(first * targets, count * targets),
          keys.mutable_data<int64_t>()));
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(environment.pool.ParallelFor(
      CeilDiv(rows.dim(0), group), kCostPerTree * static_cast<double>(group * std::ssize(roots)),
      environment.cancellation, score_groups));
  return y;
}

}  // namespace tensord::onnx
