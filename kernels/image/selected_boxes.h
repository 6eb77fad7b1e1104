#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "absl/container/inlined_vector.h"
#include "kernels/core/run_context.h"

namespace tensord::image {

struct Box {
  // From [y1, x1, y2, x2], which are any two opposite corners.
  static Box FromCorners(const float* c) {
    return {std::min(c[0], c[2]), std::min(c[1], c[3]), std::max(c[0], c[2]), std::max(c[1], c[3])};
  }

  double Area() const { return (double{bottom} - top) * (double{right} - left); }

  bool Overlaps(const Box& other) const {
    return (top < other.bottom) & (other.top < bottom) & (left < other.right) &
           (other.left < right);
  }

  // Requires that they overlap.
  double SharedArea(const Box& other) const {
    return Box{std::max(top, other.top), std::max(left, other.left), std::min(bottom, other.bottom),
               std::min(right, other.right)}
        .Area();
  }

  // The default overlaps nothing.
  float top = std::numeric_limits<float>::infinity();
  float left = std::numeric_limits<float>::infinity();
  float bottom = -std::numeric_limits<float>::infinity();
  float right = -std::numeric_limits<float>::infinity();
};

// The boxes that non-max suppression has selected so far. They are the leaves of a tree in which
// each node bounds its children, so a search passes over most that are far away.
class SelectedBoxes {
 public:
  // For up to `limit` of the boxes whose `corners` are given. If that is many, every box gets its
  // leaf beforehand, with neighbours close together; else the leaves fill in order.
  static absl::StatusOr<SelectedBoxes> Make(const RunContext& context, const Tensor& corners,
                                            int64_t limit);

  // What Make takes at most.
  static int64_t ScratchBytes(int64_t boxes, int64_t limit);

  int32_t size() const { return size_; }
  void Add(int32_t index, const Box& box);

  // Calls `visit(other)`, until it returns false, for each box that was added at or after size
  // `since` and shares more than nothing and at least `min_area` with `box`.
  template <class Visitor>
  void ForEachOverlap(const Box& box, int32_t since, double min_area, const Visitor& visit) const {
    Search(levels_.size() - 1, 0, {box, since, min_area}, visit);
  }

 private:
  static constexpr int64_t kFanOut = 8;

  struct Node {
    Box bounds;
    int32_t newest = -1;  // The size at which its last box was added.
  };

  struct Query {
    Box box;
    int32_t since;
    double min_area;
  };

  template <class Visitor>
  bool Search(size_t level, int64_t group, const Query& query, const Visitor& visit) const {
    const Node* nodes = levels_[level] + group * kFanOut;
    for (int64_t i = 0; i < kFanOut; ++i) {
      const Node& node = nodes[i];
      if (!(query.box.Overlaps(node.bounds) & (node.newest >= query.since))) continue;
      if (query.box.SharedArea(node.bounds) < query.min_area) continue;
      const bool go_on =
          level == 0 ? visit(node.bounds) : Search(level - 1, group * kFanOut + i, query, visit);
      if (!go_on) return false;
    }
    return true;
  }

  BufferPtr nodes_;
  absl::InlinedVector<Node*, 12> levels_;  // Leaves first. The last has kFanOut nodes.
  BufferPtr leaf_of_box_;                  // Null if the leaves fill in order.
  int32_t size_ = 0;
};

}  // namespace tensord::image
