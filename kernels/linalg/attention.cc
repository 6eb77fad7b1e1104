// Attention, a block of queries against a block of keys at a time, with a running softmax. The
// scores never exist as a whole, so memory is linear in the length.

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <utility>

#include "kernels/core/shape_rule.h"
#include "kernels/core/status_macros.h"
#include "kernels/linalg/attention_loops.h"
#include "kernels/linalg/kernels.h"
#include "kernels/linalg/matmul.h"
#include "kernels/linalg/rearrange.h"
#include "kernels/linalg/tile_product.h"

namespace tensord::linalg {
namespace {

enum Position : uint8_t { kQuery, kKey, kValue, kMask, kPastKey, kPastValue };
constexpr int kResult = 3;  // In `layouts`.

constexpr int64_t kMaxQueries = 264;
constexpr int64_t kMaxKeys = 256;
constexpr float kMasked = -std::numeric_limits<float>::infinity();

// A tensor of rank 4 with a row for each batch, head and position.
struct Heads {
  static Heads Of(const Shape& shape, bool positions_first) {
    const Dims strides = shape.Strides();
    const int head = positions_first ? 2 : 1;
    return {shape.dim(0), shape.dim(head), shape.dim(3 - head), shape.dim(3),
            strides[0],   strides[head],   strides[3 - head]};
  }

  int64_t At(int64_t batch, int64_t head, int64_t position) const {
    return batch * batch_stride + head * head_stride + position * stride;
  }

  int64_t batches = 0, heads = 0, length = 0, width = 0;
  int64_t batch_stride = 0, head_stride = 0, stride = 0;
};

// The keys and values of the past, or of the call itself.
struct Segment {
  int key_input = kPastKey;
  Heads key;
  Heads value;
};

struct Geometry {
  int64_t keys() const { return segments[0].key.length + segments[1].key.length; }
  int64_t query_blocks() const { return CeilDiv(query.length, kMaxQueries); }
  int64_t block_queries() const {
    return CeilDiv(query.length, std::max<int64_t>(query_blocks(), 1));
  }
  int64_t score_stride() const {
    return CeilDiv(std::min(keys(), kMaxKeys), kScorePadding) * kScorePadding;
  }
  int64_t score_bytes() const {
    return (block_queries() + 1) * score_stride() * int64_t{sizeof(float)};
  }
  int64_t scratch_bytes() const { return score_bytes() + kMaxTileScratchBytes; }
  Nanoseconds block_cost() const {
    return ProductCost(block_queries(), keys(), query.width + result.width) +
           0.5 * block_queries() * (keys() + 64);
  }

  Heads query;
  Heads result;
  std::array<Segment, 2> segments;
  Dims mask_strides;
  float scale = 1;
  bool causal = false;
  bool nan_as_zero = false;
};

// One block of one head's queries.
class QueryBlock {
 public:
  QueryBlock(RunContext& context, const Geometry& geometry, int64_t item, std::byte* scratch)
      : context_(context),
        g_(geometry),
        batch_(item / g_.query_blocks() / g_.query.heads),
        head_(item / g_.query_blocks() % g_.query.heads),
        first_(item % g_.query_blocks() * g_.block_queries()),
        rows_(std::min(g_.block_queries(), g_.query.length - first_)),
        scores_(reinterpret_cast<float*>(scratch)),
        tile_scratch_(scratch + g_.score_bytes()),
        y_(context.output().mutable_data<float>() + g_.result.At(batch_, head_, first_)) {
    std::fill_n(softmax_.begin(), rows_, RunningSoftmax{kMasked, 0});
  }

  absl::Status Run() {
    int64_t seen = 0;
    for (const Segment& segment : g_.segments) {
      const int64_t end =
          IsLimited(segment) ? std::min(segment.key.length, first_ + rows_) : segment.key.length;
      for (int64_t key = 0; key < end; key += kMaxKeys) {
        RETURN_IF_ERROR(Attend(segment, key, std::min(kMaxKeys, end - key), seen + key));
      }
      seen += segment.key.length;
    }
    for (int64_t row = 0; row < rows_; ++row) {
      float* const y = y_ + row * g_.result.stride;
      if (seen == 0 || (g_.nan_as_zero && !(softmax_[row].sum > 0))) {
        std::fill_n(y, g_.result.width, 0);
      } else {
        ScaleRow(y, g_.result.width, 1 / softmax_[row].sum);
      }
    }
    return absl::OkStatus();
  }

 private:
  bool IsLimited(const Segment& segment) const { return g_.causal && segment.key_input == kKey; }

  absl::Status Multiply(const Product<float>& product) const {
    const TileMultiplier<float> multiplier(product);
    for (int64_t column = 0; column < product.columns; column += multiplier.max_columns()) {
      const Tile tile = {0, rows_, column,
                         std::min(multiplier.max_columns(), product.columns - column)};
      RETURN_IF_ERROR(multiplier.Run(context_.environment(), product, tile, tile_scratch_));
    }
    return context_.Checkpoint();
  }

  // What the mask adds to `count` scores from key `position` on.
  const float* Bias(int64_t row, int64_t position, int64_t count) const {
    const Tensor* mask = context_.optional_input(kMask);
    if (mask == nullptr) return nullptr;
    const Dims& strides = g_.mask_strides;
    const int64_t at = batch_ * strides[0] + head_ * strides[1] + (first_ + row) * strides[2] +
                       position * strides[3];
    if (mask->dtype() == DType::kFloat32 && strides[3] == 1) return mask->data<float>() + at;
    float* const bias = scores_ + g_.block_queries() * g_.score_stride();
    if (row > 0 && strides[2] == 0) return bias;
    if (mask->dtype() == DType::kFloat32)
      return std::fill_n(bias, count, mask->data<float>()[at]) - count;
    const uint8_t* const allowed = mask->data<uint8_t>() + at;
    const int64_t step = strides[3];
    for (int64_t i = 0; i < count; ++i) bias[i] = allowed[i * step] != 0 ? 0 : kMasked;
    return bias;
  }

  // Takes in `count` keys from `key` on, which is `position` when the past is counted too.
  absl::Status Attend(const Segment& segment, int64_t key, int64_t count, int64_t position) {
    const int64_t head = head_ / (g_.query.heads / segment.key.heads);
    const float* queries =
        context_.input(kQuery).data<float>() + g_.query.At(batch_, head_, first_);
    const float* keys =
        context_.input(segment.key_input).data<float>() + segment.key.At(batch_, head, key);
    const float* values =
        context_.input(segment.key_input + 1).data<float>() + segment.value.At(batch_, head, key);
    const int64_t stride = g_.score_stride();
    RETURN_IF_ERROR(Multiply({rows_,
                              count,
                              g_.query.width,
                              {queries, g_.query.stride},
                              {keys, segment.key.stride, /*transposed=*/true},
                              scores_,
                              stride}));
    const int64_t padded = CeilDiv(count, kScorePadding) * kScorePadding;
    for (int64_t row = 0; row < rows_; ++row) {
      const int64_t visible =
          IsLimited(segment) ? std::clamp<int64_t>(first_ + row + 1 - key, 0, count) : count;
      const float shrink = WeighScores(scores_ + row * stride, visible, padded, g_.scale,
                                       Bias(row, position, count), softmax_[row]);
      if (position > 0) ScaleRow(y_ + row * g_.result.stride, g_.result.width, shrink);
    }
    return Multiply({rows_,
                     g_.result.width,
                     count,
                     {scores_, stride},
                     {values, segment.value.stride},
                     y_,
                     g_.result.stride,
                     /*accumulate=*/position > 0});
  }

  const RunContext& context_;
  const Geometry& g_;
  const int64_t batch_, head_, first_, rows_;
  float* const scores_;  // With one more row, for a mask that has to be spelt out.
  std::byte* const tile_scratch_;
  float* const y_;
  std::array<RunningSoftmax, kMaxQueries> softmax_;
};

// For the query, the key, the value and the result: whether positions come before heads.
absl::StatusOr<std::array<bool, 4>> ReadLayouts(const Attrs& attrs) {
  std::array<bool, 4> positions_first = {};
  if (!attrs.Has("layouts")) return positions_first;
  const std::vector<std::string> names = attrs.Strings("layouts");
  if (names.size() != positions_first.size()) {
    return InvalidArgument("layouts must have 4 entries, got %s",
                           attrs.Value("layouts").ToString());
  }
  std::ranges::transform(names, positions_first.begin(),
                         [](const auto& name) { return name == "BSHD"; });
  return positions_first;
}

absl::StatusOr<Segment> PlanSegment(const CallSpec& call, int key_input,
                                    const std::array<bool, 4>& layouts, const Heads& query) {
  const bool is_past = key_input == kPastKey;
  const TensorSpec& key = call.input(key_input);
  const TensorSpec& value = call.input(key_input + 1);
  RETURN_IF_ERROR(CheckRank(is_past ? "pastKey" : "key", key, 4));
  RETURN_IF_ERROR(CheckRank(is_past ? "pastValue" : "value", value, 4));
  const Heads k = Heads::Of(key.shape, !is_past && layouts[kKey]);
  const Heads v = Heads::Of(value.shape, !is_past && layouts[kValue]);
  if (k.batches != query.batches || k.width != query.width || k.heads == 0 ||
      query.heads % k.heads != 0) {
    return InvalidArgument(
        "keys %s must have the batch and width of query %s, and heads that divide its heads", key,
        call.input(kQuery));
  }
  if (v.batches != k.batches || v.heads != k.heads || v.length != k.length) {
    return InvalidArgument("values %s must have the batch, heads and length of keys %s", value,
                           key);
  }
  return Segment{key_input, k, v};
}

absl::StatusOr<Plan> PlanAttention(const CallSpec& call) {
  const Attrs& attrs = call.attrs();
  ASSIGN_OR_RETURN(const auto layouts, ReadLayouts(attrs));
  RETURN_IF_ERROR(CheckRank("query", call.input(kQuery), 4));
  Geometry g;
  g.query = Heads::Of(call.input(kQuery).shape, layouts[kQuery]);
  g.scale =
      static_cast<float>(attrs.Has("scale") ? attrs.Float("scale")
                                            : 1 / std::sqrt(std::max<int64_t>(g.query.width, 1)));
  g.causal = attrs.Bool("causal");
  g.nan_as_zero = attrs.Bool("nanAsZero");
  ASSIGN_OR_RETURN(g.segments[1], PlanSegment(call, kKey, layouts, g.query));
  const int64_t width = g.segments[1].value.width;
  if (call.list(kPastKey).size() != call.list(kPastValue).size()) {
    return InvalidArgument("pastKey and pastValue must be given together");
  }
  if (call.optional_input(kPastKey) != nullptr) {
    ASSIGN_OR_RETURN(g.segments[0], PlanSegment(call, kPastKey, layouts, g.query));
    if (g.segments[0].value.width != width) {
      return InvalidArgument("pastValue %s must have the width of value %s", call.input(kPastValue),
                             call.input(kValue));
    }
  }
  if (const TensorSpec* mask = call.optional_input(kMask)) {
    const Shape scores = {g.query.batches, g.query.heads, g.query.length, g.keys()};
    if (Broadcast(mask->shape, scores).value_or(Shape()) != scores) {
      return InvalidArgument("mask must broadcast to the scores' shape %s, got %s", scores, *mask);
    }
    g.mask_strides = BroadcastStrides(mask->shape, 4);
  }
  Dims dims = {g.query.batches, g.query.heads, g.query.length, width};
  if (layouts[kResult]) std::swap(dims[1], dims[2]);
  RETURN_IF_ERROR(CheckShape(dims));
  g.result = Heads::Of(dims, layouts[kResult]);

  const int64_t blocks = g.query.batches * g.query.heads * g.query_blocks();
  const auto run = [g, blocks](RunContext& context) {
    return context.ParallelForWithScratch(
        blocks, g.block_cost(), g.scratch_bytes(),
        [&](int64_t begin, int64_t end, std::byte* scratch) {
          for (int64_t item = begin; item < end; ++item)
            RETURN_IF_ERROR(QueryBlock(context, g, item, scratch).Run());
          return absl::OkStatus();
        });
  };
  return Plan{.outputs = {{DType::kFloat32, dims}},
              .cost = g.block_cost() * static_cast<double>(blocks),
              .run = run,
              .scratch_bytes_per_worker = g.scratch_bytes(),
              .operations = 2.0 * Shape(dims).num_elements() /
                            std::max<int64_t>(g.result.width, 1) * g.keys() *
                            (g.query.width + g.result.width)};
}

Inferred InferAttention(const SymbolicCall& call) {
  const auto layouts = ReadLayouts(call.attrs());
  SymbolicSpec y = call.input(kQuery);
  if (!layouts.ok() || y.rank() != 4 || call.input(kValue).rank() != 4) return Inferred::Never();
  y.dims[3] = call.input(kValue).dim(3);
  if ((*layouts)[kQuery] != (*layouts)[kResult]) std::swap(y.dims[1], y.dims[2]);
  return Inferred::One(std::move(y));
}

}  // namespace

Kernel Attention() {
  return {
      .name = "Attention",
      .doc =
          "The softmax of the scaled products of queries and keys, times the values, for each "
          "batch and head of "
          "[batch, heads, positions, width]. Neighbouring heads of the query may share one of keys "
          "and values. The past comes before "
          "the keys and values. A float mask is added to the scores; a bool one hides keys where "
          "it is false.",
      .inputs = {NumberInput("query", kRealsTo32),
                 NumberInput("key", kRealsTo32),
                 NumberInput("value", kRealsTo32),
                 {"mask", {DType::kBool, DType::kFloat32}, Role::kData, Arity::kOptional},
                 NumberInput("pastKey", kRealsTo32, Arity::kOptional),
                 NumberInput("pastValue", kRealsTo32, Arity::kOptional)},
      .attrs = {{"scale", AttrType::kFloat, kNullAttr, "1 / sqrt(width) if left out."},
                {"causal", AttrType::kBool, false, "Query i sees the past, and only keys 0 to i."},
                {"nanAsZero", AttrType::kBool, false,
                 "A query whose softmax is NaN, as when it sees no key, gives zeros."},
                {.name = "layouts",
                 .type = AttrType::kStrings,
                 .default_value = kNullAttr,
                 .doc =
                     "For query, key, value and the result, BSHD if positions come before heads.",
                 .choices = {"BHSD", "BSHD"}}},
      .arithmetic = Arithmetic::kFractional,
      .example =
          "query=float32[1,2,2,2]:[1,0,0,1,1,1,2,0] key=float32[1,1,3,2]:[1,0,0,1,1,1] "
          "value=float32[1,1,3,1]:[1,2,3]",
      .plan = PlanAttention,
      .shapes = InferAttention};
}

}  // namespace tensord::linalg
