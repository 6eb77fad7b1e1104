#include "kernels/image/selected_boxes.h"

#include <bit>
#include <memory>
#include <span>

#include "kernels/core/status_macros.h"
#include "kernels/reduce/ranking.h"

namespace tensord::image {
namespace {

// Searching this many boxes one by one costs less than ordering them all.
constexpr int64_t kMaxUnordered = 256;

// Moves bit i of a 16-bit number to bit 2i.
uint32_t SpreadBits(uint32_t bits) {
  bits = (bits | bits << 8) & 0x00ff00ff;
  bits = (bits | bits << 4) & 0x0f0f0f0f;
  bits = (bits | bits << 2) & 0x33333333;
  return (bits | bits << 1) & 0x55555555;
}

// Sorts the boxes by `value(box)`, and calls `use(box, place, place_of_first_equal)` for each.
template <class Value, class Use>
absl::Status InOrder(const RunContext& context, std::span<uint64_t> ranks, const Value& value,
                     const Use& use) {
  const int64_t count = std::ssize(ranks);
  RETURN_IF_ERROR(context.ParallelFor(count, 2, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      ranks[i] = reduce::RankOf(value(i), static_cast<int32_t>(i));
  }));
  RETURN_IF_ERROR(reduce::SortHighest(context, ranks, count));
  int64_t first_equal = 0;
  return context.SerialFor(count, 10, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      if (reduce::KeyOf(ranks[i]) != reduce::KeyOf(ranks[first_equal])) first_equal = i;
      use(reduce::PositionOf(ranks[i]), i, first_equal);
    }
  });
}

// Each box's place along a Z-order curve through the centres. The curve runs through the centres'
// places in sorted order, so their scale and their outliers do not matter.
absl::StatusOr<BufferPtr> PlacesOnCurve(const RunContext& context, const Tensor& corners) {
  const int64_t count = corners.dim(0);
  ASSIGN_OR_RETURN(const BufferPtr scratch, context.Scratch(count * sizeof(uint64_t)));
  ASSIGN_OR_RETURN(BufferPtr result, context.Scratch(count * sizeof(int32_t)));
  const std::span ranks(scratch->as<uint64_t>(), count);
  auto* codes = result->as<int32_t>();
  const auto* c = corners.data<float>();
  const int excess_bits = std::max(0, static_cast<int>(std::bit_width(ranks.size())) - 16);
  for (const int axis : {0, 1}) {
    RETURN_IF_ERROR(InOrder(
        context, ranks, [&](int64_t box) { return c[4 * box + axis] + c[4 * box + axis + 2]; },
        [&](int32_t box, int64_t, int64_t place) {
          const uint32_t bits = SpreadBits(static_cast<uint32_t>(place >> excess_bits));
          codes[box] = static_cast<int32_t>(axis == 0 ? bits : codes[box] | bits << 1);
        }));
  }
  RETURN_IF_ERROR(InOrder(
      context, ranks, [&](int64_t box) { return codes[box]; },
      [&](int32_t box, int64_t place, int64_t) { codes[box] = static_cast<int32_t>(place); }));
  return result;
}

}  // namespace

absl::StatusOr<SelectedBoxes> SelectedBoxes::Make(const RunContext& context, const Tensor& corners,
                                                  int64_t limit) {
  SelectedBoxes boxes;
  int64_t leaves = limit;
  if (limit > kMaxUnordered) {
    leaves = corners.dim(0);
    ASSIGN_OR_RETURN(boxes.leaf_of_box_, PlacesOnCurve(context, corners));
  }
  Dims starts;
  int64_t total = 0;
  for (int64_t groups = std::max<int64_t>(leaves, 2); groups > 1; total += groups * kFanOut) {
    groups = CeilDiv(groups, kFanOut);
    starts.push_back(total);
  }
  ASSIGN_OR_RETURN(boxes.nodes_, context.Scratch(total * sizeof(Node)));
  auto* nodes = boxes.nodes_->as<Node>();
  for (const int64_t start : starts) boxes.levels_.push_back(nodes + start);
  RETURN_IF_ERROR(context.ParallelFor(total, 2, [&](int64_t begin, int64_t end) {
    std::uninitialized_fill(nodes + begin, nodes + end, Node());
  }));
  return boxes;
}

int64_t SelectedBoxes::ScratchBytes(int64_t boxes, int64_t limit) {
  const int64_t leaves = limit > kMaxUnordered ? boxes : limit;
  const int64_t nodes = leaves + leaves / (kFanOut - 1) + 12 * kFanOut;
  return nodes * int64_t{sizeof(Node)} + leaves * int64_t{sizeof(int32_t)};
}

void SelectedBoxes::Add(int32_t index, const Box& box) {
  const int32_t number = size_++;
  if (!(box.Area() > 0)) return;  // It shares no area with anything.
  int64_t position = leaf_of_box_ ? leaf_of_box_->as<int32_t>()[index] : number;
  for (Node* level : levels_) {
    const Box& old = level[position].bounds;
    level[position] = {{std::min(old.top, box.top), std::min(old.left, box.left),
                        std::max(old.bottom, box.bottom), std::max(old.right, box.right)},
                       number};
    position /= kFanOut;
  }
}

}  // namespace tensord::image
