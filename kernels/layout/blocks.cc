// Kernels that trade blocks of space for batch or depth. Each splits axes and transposes them.

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/layout/family.h"
#include "kernels/layout/padding.h"
#include "kernels/layout/planning.h"

namespace tensord::layout {
namespace {

// Reads margins for the axes that `block` covers, and returns them for every axis of x.
absl::StatusOr<Margins> ReadMargins(const CallSpec& call, std::string_view name,
                                    const Dims& block) {
  const TensorSpec& x = call.input(0);
  if (std::ssize(block) >= x.rank()) {
    return InvalidArgument("blockShape %s needs x to have at least %d axes, got %s",
                           FormatInts(block), block.size() + 1, x);
  }
  Margins margins = call.attrs().IntPairs(name);
  if (margins.size() != block.size()) {
    return InvalidArgument("%s needs one pair per entry of blockShape %s, got %d", name,
                           FormatInts(block), margins.size());
  }
  margins.emplace(margins.begin(), 0, 0);
  margins.resize(x.rank());
  return margins;
}

enum class Towards : uint8_t { kBatch, kSpace };

// The copy between `space`, as [batch, row, row in block, column, column in block, ..., rest], and
// its batched form, [row in block, column in block, ..., batch, row, column, ..., rest].
StridedCopy BlockCopy(const TensorSpec& space, const Dims& block, Towards towards) {
  const int count = static_cast<int>(block.size());
  Dims split = {space.dim(0)};
  Dims perm;
  for (int i = 0; i < count; ++i) {
    split.insert(split.end(), {space.dim(i + 1) / block[i], block[i]});
    perm.push_back(2 * i + 2);
  }
  split.push_back(space.shape.Product(count + 1, space.rank()));
  perm.push_back(0);
  for (int i = 0; i <= count; ++i) perm.push_back(2 * i + 1);
  if (towards == Towards::kBatch) return Transposition({space.dtype, split}, perm);

  Dims inverse(perm.size());
  for (int i = 0; i < std::ssize(perm); ++i) inverse[perm[i]] = i;
  return Transposition({space.dtype, Permuted(split, perm)}, inverse);
}

absl::StatusOr<Plan> PlanSpaceToBatch(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  const Dims block = call.attrs().Ints("blockShape");
  ASSIGN_OR_RETURN(const Margins margins, ReadMargins(call, "paddings", block));
  const TensorSpec padded = {x.dtype, PaddedShape(x.shape, margins)};
  RETURN_IF_ERROR(WithContext(CheckShape(padded.shape), "paddings"));

  Dims dims = padded.dims();
  for (size_t i = 0; i < block.size(); ++i) {
    if (dims[i + 1] % block[i] != 0) {
      return InvalidArgument("blockShape[%d] must divide the padded size %d of x %s, got %d", i,
                             dims[i + 1], x, block[i]);
    }
    dims[i + 1] /= block[i];
    dims[0] = SaturatingMul(dims[0], block[i]);
  }
  const TensorSpec y = {x.dtype, dims};
  const StridedCopy to_batch = BlockCopy(padded, block, Towards::kBatch);
  if (padded == x) return CopyPlan(x, y, to_batch);

  const Padding padding(x, margins, BorderSource::kConstant);
  return Plan{.outputs = {y},
              .cost = padding.cost() + to_batch.cost(),
              .run =
                  [padded, padding, to_batch](RunContext& context) {
                    constexpr std::array<std::byte, sizeof(StringElement)> kZero = {};
                    ASSIGN_OR_RETURN(Tensor space, context.Temporary(padded));
                    RETURN_IF_ERROR(padding.Run(context, context.input(0), kZero.data(), space));
                    return to_batch.Run(context, space.data(), context.output().mutable_data());
                  },
              .scratch_bytes = padded.bytes()};
}

absl::StatusOr<Plan> PlanBatchToSpace(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  const Dims block = call.attrs().Ints("blockShape");
  ASSIGN_OR_RETURN(const Margins margins, ReadMargins(call, "crops", block));
  const int64_t block_size = Shape(block).num_elements();
  if (x.dim(0) % block_size != 0) {
    return InvalidArgument("the product of blockShape %s must divide the batch size of x %s",
                           FormatInts(block), x);
  }

  Dims dims = x.dims();
  dims[0] /= block_size;
  for (size_t i = 0; i < block.size(); ++i) dims[i + 1] = SaturatingMul(dims[i + 1], block[i]);
  const TensorSpec uncropped = {x.dtype, dims};
  RETURN_IF_ERROR(WithContext(CheckShape(uncropped.shape), "blockShape"));
  for (size_t axis = 1; axis <= block.size(); ++axis) {
    const auto [before, after] = margins[axis];
    if (SaturatingAdd(before, after) > dims[axis]) {
      return InvalidArgument("crops[%d] must add up to at most %d, got [%d,%d]", axis - 1,
                             dims[axis], before, after);
    }
    dims[axis] -= before + after;
  }
  const TensorSpec y = {x.dtype, dims};
  const StridedCopy to_space = BlockCopy(uncropped, block, Towards::kSpace);
  if (y == uncropped) return CopyPlan(x, y, to_space);

  const StridedCopy crop = Cropping(y, margins);
  return Plan{
      .outputs = {y},
      .cost = to_space.cost() + crop.cost(),
      .run =
          [uncropped, to_space, crop](RunContext& context) {
            ASSIGN_OR_RETURN(Tensor space, context.Temporary(uncropped));
            RETURN_IF_ERROR(to_space.Run(context, context.input(0).data(), space.mutable_data()));
            return crop.Run(context, space.data(), context.output().mutable_data());
          },
      .scratch_bytes = uncropped.bytes()};
}

absl::StatusOr<Plan> PlanDepthToSpace(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  RETURN_IF_ERROR(CheckRank("x", x, 4));
  const int64_t block = call.attrs().Int("blockSize");
  const bool depth_last = call.attrs().String("dataFormat") == "NHWC";
  const int64_t batch = x.dim(0);
  const int64_t height = x.dim(depth_last ? 1 : 2);
  const int64_t width = x.dim(depth_last ? 2 : 3);
  const int64_t old_depth = x.dim(depth_last ? 3 : 1);
  const int64_t area = SaturatingMul(block, block);
  if (old_depth % area != 0) {
    return InvalidArgument("the square of blockSize must divide the depth %d of x %s, got %d",
                           old_depth, x, block);
  }

  const int64_t depth = old_depth / area;
  const int64_t new_height = SaturatingMul(height, block);
  const int64_t new_width = SaturatingMul(width, block);
  if (depth_last) {
    return CopyPlan(
        x, {x.dtype, {batch, new_height, new_width, depth}},
        Transposition({x.dtype, {batch, height, width, block, block, depth}}, {0, 1, 3, 2, 4, 5}));
  }
  return CopyPlan(
      x, {x.dtype, {batch, depth, new_height, new_width}},
      Transposition({x.dtype, {batch, block, block, depth, height, width}}, {0, 3, 4, 1, 5, 2}));
}

}  // namespace

void AddBlockKernels(std::vector<Kernel>& kernels) {
  const Attr block_shape = {"blockShape", AttrType::kInts, std::nullopt,
                            "The size of a block on axes 1, 2, ...", 1};
  kernels.push_back({
      .name = "SpaceToBatchND",
      .doc = "Pads x with zeros, cuts it into blocks, and makes a batch of each place in a block.",
      .inputs = {{"x"}},
      .attrs = {block_shape,
                {"paddings", AttrType::kIntPairs, std::nullopt,
                 "How many zeros to add before and after each of those axes.", 0}},
      .example = "x=[[[1],[2],[3]]] blockShape=[2] paddings=[[0,1]]",
      .plan = PlanSpaceToBatch,
  });
  kernels.push_back({
      .name = "BatchToSpaceND",
      .doc = "Undoes SpaceToBatchND: weaves batches into blocks, and crops the result.",
      .inputs = {{"x"}},
      .attrs = {block_shape,
                {"crops", AttrType::kIntPairs, std::nullopt,
                 "How many elements to drop before and after each of those axes.", 0}},
      .example = "x=[[[1],[3]],[[2],[0]]] blockShape=[2] crops=[[0,1]]",
      .plan = PlanBatchToSpace,
  });
  kernels.push_back({
      .name = "DepthToSpace",
      .doc = "Spreads the channels of each pixel over a square of pixels.",
      .inputs = {{"x"}},
      .attrs = {{"blockSize", AttrType::kInt, std::nullopt, "The side of the square.", 1},
                {.name = "dataFormat",
                 .type = AttrType::kString,
                 .default_value = "NHWC",
                 .doc = "The order of the axes.",
                 .choices = {"NHWC", "NCHW"}}},
      .example = "x=[[[[1,2,3,4]]]] blockSize=2",
      .plan = PlanDepthToSpace,
  });
}

}  // namespace tensord::layout
