#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/run_context.h"

// Decision trees, and the sums of their leaves.
namespace tensord::onnx {

struct Forest {
  // A branch from 0 up, or the leaf ~link.
  using Link = int32_t;

  // How a feature stands to a threshold, as bits.
  enum Outcome : uint8_t { kBelow = 1, kEqual = 2, kAbove = 4, kMissing = 8 };

  struct Branch {
    double threshold = 0;
    int32_t feature = 0;
    std::array<Link, 2> next = {};  // If the test fails, and if it holds.
    uint8_t holds_for = 0;
    // With a set, the feature counts as equal if it is a member.
    int32_t set = -1;
  };

  struct Vote {
    int64_t target;
    double weight;
  };

  enum class Aggregate : uint8_t { kSum, kMin, kMax };

  // A branch that asks only whether a feature is above a threshold, or a leaf, as a walk without
  // jumps takes it: on to step `next`, or the one after if the column's key is above this one.
  struct Step {
    int64_t key;
    int32_t column;  // Each feature has two, in which NaN is the lowest key and the highest.
    int32_t next;    // A leaf's is itself.
  };

  // Fails on a link that leads nowhere or in a circle, or on a wrong feature or target.
  absl::Status Check(int64_t features) const;

  // Makes `steps`, if all branches are of that kind. Requires Check.
  void LayOutSteps();

  // [rows, targets] as float64, for float64 rows. Requires Check.
  absl::StatusOr<Tensor> Score(const Environment& environment, const Tensor& rows) const;

  std::vector<Link> roots;
  std::vector<Branch> branches;
  std::vector<absl::InlinedVector<Vote, 1>> leaves;
  std::vector<std::vector<double>> sets;  // Each is sorted.
  std::vector<Step> steps;  // First the roots, and then the two ways out of each branch.
  std::vector<Link> step_links;
  int64_t targets = 0;
  Aggregate aggregate = Aggregate::kSum;
  MemoryCharge charge;
};

}  // namespace tensord::onnx
