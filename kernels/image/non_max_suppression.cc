// NonMaxSuppressionV3, V4 and V5.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/image/kernels.h"
#include "kernels/image/selected_boxes.h"
#include "kernels/reduce/axis.h"
#include "kernels/reduce/ranking.h"

namespace tensord::image {
namespace {

constexpr Nanoseconds kCostPerBox = 200;

enum class SecondOutput : uint8_t { kNone, kCount, kScores };

struct Suppression {
  int64_t boxes;
  int64_t limit;  // At most `boxes`.
  double iou_threshold;
  double score_threshold;
  double decay = 0;  // An overlap multiplies a score by exp(decay * iou^2).
  int64_t padded_size = 0;
  SecondOutput second_output;
};

struct Candidate {
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && index > other.index);
  }

  double score;
  int32_t index;
  int32_t checked;  // Its score accounts for this many of the selected boxes.
};

// Gives candidates by falling score: from a sorted list, and from a heap of those put back.
class Candidates {
 public:
  Candidates(const float* scores, std::span<const uint64_t> ranks, Candidate* heap)
      : scores_(scores), ranks_(ranks), heap_(heap) {}

  std::optional<Candidate> Pop() {
    if (!ranks_.empty()) {
      const int32_t index = reduce::PositionOf(ranks_.front());
      const Candidate fresh = {scores_[index], index, 0};
      if (heap_size_ == 0 || heap_[0] < fresh) {
        ranks_ = ranks_.subspan(1);
        return fresh;
      }
    }
    if (heap_size_ == 0) return std::nullopt;
    std::pop_heap(heap_, heap_ + heap_size_);
    return heap_[--heap_size_];
  }

  void PutBack(const Candidate& candidate) {
    heap_[heap_size_++] = candidate;
    std::push_heap(heap_, heap_ + heap_size_);
  }

 private:
  const float* scores_;
  std::span<const uint64_t> ranks_;
  Candidate* heap_;
  int64_t heap_size_ = 0;
};

// The candidate's score after the boxes selected since its last turn; none if they suppress it.
std::optional<double> Rescore(const Suppression& job, const SelectedBoxes& selected,
                              const Candidate& candidate, const Box& box) {
  if (job.iou_threshold == 0 && selected.size() > 0)
    return std::nullopt;  // Any two boxes reach it.
  const double area = box.Area();
  if (!(area > 0)) return candidate.score;
  bool suppressed = false;
  double squares = 0;
  // A union is no smaller than this box. The factor leaves room for rounding.
  const double min_area = job.decay == 0 ? 0.999 * job.iou_threshold * area : 0;
  selected.ForEachOverlap(box, candidate.checked, min_area, [&](const Box& other) {
    const double shared = box.SharedArea(other);
    const double iou = shared / (area + other.Area() - shared);
    if (iou > 0) squares += iou * iou;
    suppressed = iou >= job.iou_threshold;
    return !suppressed;
  });
  if (suppressed) return std::nullopt;
  if (job.decay == 0 || squares == 0) return candidate.score;
  const double score = candidate.score * std::exp(job.decay * squares);
  return score > job.score_threshold ? std::optional(score) : std::nullopt;
}

// Sorts those boxes into `ranks` whose scores pass the threshold.
absl::StatusOr<std::span<uint64_t>> RankBoxes(const RunContext& context, const Suppression& job,
                                              uint64_t* ranks) {
  const auto* scores = context.input(1).data<float>();
  int64_t count = 0;
  RETURN_IF_ERROR(context.SerialFor(job.boxes, 2, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      ranks[count] = reduce::RankOf(scores[i], static_cast<int32_t>(i));
      count += static_cast<int64_t>(scores[i] > job.score_threshold);
    }
  }));
  const std::span passed(ranks, count);
  RETURN_IF_ERROR(reduce::SortHighest(context, passed, count));
  return passed;
}

int64_t HeapBytes(const Suppression& job) {
  return job.decay == 0 ? 0 : job.boxes * int64_t{sizeof(Candidate)};
}

// Writes the selected boxes and their scores, and returns their count.
absl::StatusOr<int32_t> Select(const RunContext& context, const Suppression& job, int32_t* indices,
                               float* scores) {
  ASSIGN_OR_RETURN(const BufferPtr ranks, context.Scratch(job.boxes * sizeof(uint64_t)));
  ASSIGN_OR_RETURN(const BufferPtr heap, context.Scratch(HeapBytes(job)));
  ASSIGN_OR_RETURN(const std::span<uint64_t> ranked,
                   RankBoxes(context, job, ranks->as<uint64_t>()));
  const int64_t limit = std::min(job.limit, std::ssize(ranked));
  ASSIGN_OR_RETURN(SelectedBoxes selected, SelectedBoxes::Make(context, context.input(0), limit));
  Candidates candidates(context.input(1).data<float>(), ranked, heap->as<Candidate>());
  while (selected.size() < limit) {
    RETURN_IF_ERROR(context.Checkpoint());
    const std::optional<Candidate> candidate = candidates.Pop();
    if (!candidate) break;
    const Box box =
        Box::FromCorners(context.input(0).data<float>() + int64_t{4} * candidate->index);
    const std::optional<double> score = Rescore(job, selected, *candidate, box);
    if (score == candidate->score) {
      indices[selected.size()] = candidate->index;
      scores[selected.size()] = static_cast<float>(candidate->score);
      selected.Add(candidate->index, box);
    } else if (score) {
      candidates.PutBack({*score, candidate->index, selected.size()});
    }
  }
  return selected.size();
}

absl::Status RunSuppression(RunContext& context, const Suppression& job) {
  ASSIGN_OR_RETURN(const BufferPtr indices, context.Scratch(job.limit * sizeof(int32_t)));
  ASSIGN_OR_RETURN(const BufferPtr scores, context.Scratch(job.limit * sizeof(float)));
  ASSIGN_OR_RETURN(const int64_t count,
                   Select(context, job, indices->as<int32_t>(), scores->as<float>()));

  RETURN_IF_ERROR(context.AllocateOutput(0, {std::max(count, job.padded_size)}));
  Tensor& output = context.output(0);
  RETURN_IF_ERROR(context.Zero(output.mutable_data(), output.bytes()));
  RETURN_IF_ERROR(context.Copy(indices->data(), output.mutable_data(), count * sizeof(int32_t)));
  if (job.second_output == SecondOutput::kCount) {
    RETURN_IF_ERROR(context.AllocateOutput(1, {}));
    *context.output(1).mutable_data<int32_t>() = static_cast<int32_t>(count);
  } else if (job.second_output == SecondOutput::kScores) {
    RETURN_IF_ERROR(context.AllocateOutput(1, {count}));
    return context.Copy(scores->data(), context.output(1).mutable_data(), count * sizeof(float));
  }
  return absl::OkStatus();
}

absl::StatusOr<double> ReadFraction(const Attrs& attrs, std::string_view name) {
  const double value = attrs.Float(name);
  if (value >= 0 && value <= 1) return value;
  return InvalidArgument("%s must be in [0, 1], got %g", name, value);
}

absl::StatusOr<Plan> PlanSuppression(const CallSpec& call, SecondOutput second_output) {
  const TensorSpec& boxes = call.input(0);
  const Attrs& attrs = call.attrs();
  RETURN_IF_ERROR(CheckRank("boxes", boxes, 2));
  RETURN_IF_ERROR(CheckHasShape("boxes", boxes, {boxes.dim(0), 4}));
  RETURN_IF_ERROR(CheckHasShape("scores", call.input(1), {boxes.dim(0)}));
  RETURN_IF_ERROR(reduce::CheckIndexable("boxes", boxes, 0));
  // Any number will do, as callers write Infinity for no limit.
  const double wanted = std::ceil(attrs.Float("maxOutputSize"));
  if (!(wanted >= 0)) return InvalidArgument("maxOutputSize must be at least 0, got %g", wanted);
  const auto max_size = static_cast<int64_t>(std::min(wanted, double{kMaxElements}));

  Suppression job = {.boxes = boxes.dim(0),
                     .limit = std::min(max_size, boxes.dim(0)),
                     .score_threshold = attrs.Float("scoreThreshold"),
                     .second_output = second_output};
  ASSIGN_OR_RETURN(job.iou_threshold, ReadFraction(attrs, "iouThreshold"));
  Plan plan = {.outputs = {{DType::kInt32, {}}},
               .cost = kCostPerBox * static_cast<double>(job.boxes)};
  if (second_output == SecondOutput::kCount) {
    if (attrs.Bool("padToMaxOutputSize")) job.padded_size = max_size;
    plan.cost += CopyCost(job.padded_size * int64_t{sizeof(int32_t)});
    plan.outputs.push_back({DType::kInt32, {}});
  } else if (second_output == SecondOutput::kScores) {
    ASSIGN_OR_RETURN(const double sigma, ReadFraction(attrs, "softNmsSigma"));
    if (sigma > 0) job.decay = -0.5 / sigma;
    plan.outputs.push_back({DType::kFloat32, {}});
  }
  plan.run = [job](RunContext& context) { return RunSuppression(context, job); };
  plan.scratch_bytes = (job.boxes + job.limit) * int64_t{sizeof(uint64_t)} + HeapBytes(job) +
                       SelectedBoxes::ScratchBytes(job.boxes, job.limit);
  return plan;
}

Kernel Declare(std::string_view name, SecondOutput second_output, std::string_view doc) {
  Kernel kernel = {
      .name = name,
      .doc = doc,
      .inputs = {NumberInput("boxes", kRealsTo32), NumberInput("scores", kRealsTo32)},
      .outputs = {{.name = "selectedIndices", .stored_back = false}},
      .attrs = {{"maxOutputSize", AttrType::kFloat, std::nullopt, "The most boxes to select."},
                {"iouThreshold", AttrType::kFloat, 0.5,
                 "Drops a box whose intersection over union with a selected one is at least this."},
                {"scoreThreshold", AttrType::kFloat, -std::numeric_limits<double>::infinity(),
                 "Drops a box whose score is not above this."}},
      .arithmetic = Arithmetic::kFractional,
      .data_dependent_shape = true,
      .example = "boxes=[[0,0,1,1],[0,0.1,1,1.1],[0,5,1,6]] scores=[0.9,0.8,0.7] maxOutputSize=3",
      .plan =
          [second_output](const CallSpec& call) { return PlanSuppression(call, second_output); },
  };
  for (Input& input : kernel.inputs) input.values_matter = ValuesMatter::kAlways;
  if (second_output == SecondOutput::kCount) {
    kernel.outputs.push_back({.name = "validOutputs", .stored_back = false});
    kernel.attrs.push_back({"padToMaxOutputSize", AttrType::kBool, false,
                            "Pads the indices with zeros, to maxOutputSize."});
  } else if (second_output == SecondOutput::kScores) {
    kernel.outputs.push_back({"selectedScores"});
    kernel.attrs.push_back(
        {"softNmsSigma", AttrType::kFloat, 0.0,
         "Unless it is 0, an overlap multiplies a score by exp(-iou^2 / (2 * this))."});
  }
  return kernel;
}

}  // namespace

std::vector<Kernel> NonMaxSuppressionKernels() {
  return {
      Declare("NonMaxSuppressionV3", SecondOutput::kNone,
              "Selects boxes [y1, x1, y2, x2] by falling score, and drops those that overlap a "
              "selected one too much."),
      Declare("NonMaxSuppressionV4", SecondOutput::kCount,
              "As NonMaxSuppressionV3. It also counts the selected boxes, and can pad the result."),
      Declare(
          "NonMaxSuppressionV5", SecondOutput::kScores,
          "As NonMaxSuppressionV3. It also gives the scores, which smaller overlaps can lower."),
  };
}

}  // namespace tensord::image
