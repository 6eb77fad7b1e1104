// Images are computed with their channels last. A channels-first convolution becomes one between
// two transposes, and the second sinks through what follows until it meets the first of the next.

#include <algorithm>
#include <numeric>

#include "server/engine/rewrite/rule.h"

namespace tensord {
namespace {

Dims ToChannelsLast(int rank) {
  Dims perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + 1, perm.begin() + 2, perm.end());
  return perm;
}

Dims ToChannelsFirst(int rank) {
  Dims perm(rank);
  std::iota(perm.begin(), perm.end(), 0);
  std::rotate(perm.begin() + 1, perm.end() - 1, perm.end());
  return perm;
}

// `x`, which broadcasts to a channels-first image of that rank, for a channels-last one.
Value ChannelsLast(Value x, int rank) {
  if (x.rank() == 0) return x;
  Sizes dims = x.dims();
  dims.insert(dims.begin(), rank - x.rank(), 1);
  return Transpose(x.rank() == rank ? x : Reshape(x, dims), ToChannelsLast(rank));
}

Value ChannelsFirst(Value x) { return Transpose(x, ToChannelsFirst(x.rank())); }

bool WasMadeChannelsFirst(Value x) {
  return x.IsMadeBy("Transpose") && x.type() && x.rank() >= 3 &&
         PermutationOf(x) == ToChannelsFirst(x.rank());
}

// Whether at least one input's transpose goes, and no other needs a real one.
bool InputsAreChannelsLast(const Match& m) {
  const int rank = m.root.rank();
  const auto is_image = [&](Value x) { return WasMadeChannelsFirst(x) && x.rank() == rank; };
  const auto is_free = [&](Value x) {
    if (!x.type()) return false;
    const auto pixels = std::span(x.dims()).last(std::clamp(rank - 2, 0, x.rank()));
    return x.rank() < rank - 1 || x.dim(1 - rank) == 1 || Product(pixels) == 1 ||
           (x.constant() != nullptr && FoldsConstants(m));
  };
  const Values inputs = m.root.inputs();
  return m.root.producer()->feeds.empty() && std::ranges::any_of(inputs, is_image) &&
         std::ranges::all_of(inputs, [&](Value x) { return is_image(x) || is_free(x); });
}

Values InputsChannelsLast(Value value) {
  Values inputs = value.inputs();
  for (Value& input : inputs) input = ChannelsLast(input, value.rank());
  return inputs;
}

Value ConvolveChannelsLast(const Match& m) {
  const int rank = m.root.rank();
  Args changes = {{"x", ChannelsLast(m["x"], rank)}, {"dataFormat", rank == 4 ? "NHWC" : "NDHWC"}};
  for (const std::string_view name : {"bias", "preluActivationWeights", "residual"}) {
    const Value operand = m.root.input(name);
    if (operand && operand.rank() > 1) changes.emplace_back(name, ChannelsLast(operand, rank));
  }
  if (const auto* pairs = m.root.attrs().Value("pad").get_if<AttrValue::List>()) {
    AttrValue::List moved;
    for (const int64_t axis : ToChannelsLast(rank)) moved.push_back((*pairs)[axis]);
    changes.emplace_back("pad", std::move(moved));
  }
  return ChannelsFirst(m.builder().CallLike(m.root, changes));
}

bool OfImage(const Match& m) {
  return WasMadeChannelsFirst(m["t"]) && m.root.producer()->feeds.empty();
}

// For kernels whose `attrs` are lists with an item for each axis.
Rule PerAxis(std::string pattern, const std::vector<std::string_view>& attrs) {
  return {.name = "sink by axis",
          .pattern = std::move(pattern),
          .when =
              [=](const Match& m) {
                return OfImage(m) && std::ranges::all_of(attrs, [&](std::string_view attr) {
                         const auto* items = m.root.attrs().Value(attr).get_if<AttrValue::List>();
                         return items != nullptr && std::ssize(*items) == m.root.rank();
                       });
              },
          .with =
              [=](const Match& m) {
                Args changes = {{"x", m["x"]}};
                for (const std::string_view attr : attrs) {
                  AttrValue::List moved;
                  for (const int64_t axis : ToChannelsLast(m.root.rank())) {
                    moved.push_back((*m.root.attrs().Value(attr).get_if<AttrValue::List>())[axis]);
                  }
                  changes.emplace_back(attr, std::move(moved));
                }
                return ChannelsFirst(m.builder().CallLike(m.root, changes));
              },
          .shares = true};
}

Value ReduceChannelsLast(const Match& m) {
  Dims axes = ReducedAxesOf(m.root);
  for (int64_t& axis : axes) axis = ToChannelsFirst(m["x"].rank())[axis];
  const std::string_view attr = m.root.attrs().Declares("axis") ? "axis" : "reductionIndices";
  return Reshape(ChannelsFirst(m.builder().CallLike(
                     m.root, {{"x", m["x"]}, {attr, axes}, {"keepDims", true}})),
                 m.root.dims());
}

}  // namespace

Rules LayoutRules() {
  return {
      {.name = "convolve channels last",
       .pattern = "Conv2D(x, w) | FusedConv2D(x, w, ...) | DepthwiseConv2dNative(x, w) | "
                  "FusedDepthwiseConv2D(x, w, ...) | Conv3D(x, w)",
       .when = [](const Match& m) { return m.root.attrs().String("dataFormat").starts_with("NC"); },
       .with = ConvolveChannelsLast},
      {.name = "sink pointwise",
       .pattern = "y",
       .when = InputsAreChannelsLast,
       .with =
           [](const Match& m) {
             return ChannelsFirst(
                 m.builder().Add(m.root.producer()->call, InputsChannelsLast(m.root), {}, 1)[0]);
           }},
      {.name = "sink concat",
       .pattern = "Concat(x, ...)",
       .when = InputsAreChannelsLast,
       .with =
           [](const Match& m) {
             const int64_t axis =
                 ToChannelsFirst(m.root.rank())[m.root.axis(m.root.attrs().Int("axis"))];
             return ChannelsFirst(
                 m.builder().Call("Concat", InputsChannelsLast(m.root), {{"axis", axis}}));
           }},
      PerAxis("PadV2(t:Transpose(x)) | MirrorPad(t:Transpose(x))", {"paddings"}),
      PerAxis("Slice(t:Transpose(x))", {"begin", "size"}),
      {.name = "sink reduction",
       .pattern = "Mean(t:Transpose(x)) | Sum(t:Transpose(x)) | Max(t:Transpose(x))",
       .when = OfImage,
       .with = ReduceChannelsLast,
       .shares = true},
  };
}

}  // namespace tensord
