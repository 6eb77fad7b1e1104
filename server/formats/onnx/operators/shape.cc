// Operators that make tensors, or give their elements another arrangement.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "server/formats/onnx/expressions.h"
#include "server/formats/onnx/operators/families.h"

namespace tensord::onnx {
namespace {

Value ShapeOf(Op& op) {
  return op.builder().OfSizes(DimsOf(op[0], op.Int("start", 0), op.Int("end", kMaxRank)));
}

// Formulas where there are some, and else the tensor, which still tells the result's rank.
Arg SizesFrom(std::string_view name, Value sizes) { return {name, AsVector(sizes)}; }

Value ReshapeOperator(Op& op) {
  const Value x = op[0];
  const Value shape = op.Ranked(1, 1, 1);
  if (op.Flag("allowzero")) return Call("Reshape", {x}, {{"shape", shape}});
  const int64_t rank = op.Fixed(shape.dim(0));
  if (!op.Require(rank <= kMaxRank, "the rank must be at most %d, but is %d", kMaxRank, rank))
    return {};
  Sizes kept = x.dims();
  kept.resize(rank);
  std::optional<Sizes> dims = shape.elements();
  if (!dims || !std::ranges::all_of(*dims, &Size::known)) {
    return Call("Reshape", {x},
                {{"shape", Select(Equal(shape, 0.0), op.builder().OfSizes(kept), shape)}});
  }
  // A size that is computed from others means itself, also where it comes to 0.
  for (int64_t axis = 0; axis < rank; ++axis) {
    if ((*dims)[axis] == 0) (*dims)[axis] = kept[axis];
  }
  return Reshape(x, *dims);
}

Value FlattenOperator(Op& op) {
  const int64_t axis = op.Int("axis", 1);
  return Flatten(op[0], axis == op[0].rank() ? axis : op[0].axis(axis));
}

Value Squeeze(Op& op) {
  const Value x = op[0];
  std::set<int> axes;
  for (const int64_t axis : op.KnownInts(op.InputOrAttribute(1, "axes"))) axes.insert(x.axis(axis));
  Sizes dims;
  for (int axis = 0; axis < x.rank(); ++axis) {
    const bool goes = axes.empty() ? op.Fixed(x.dim(axis)) == 1 : axes.contains(axis);
    if (!goes) dims.push_back(x.dim(axis));
  }
  return Reshape(x, dims);
}

Value UnsqueezeOperator(Op& op) {
  Dims axes = op.KnownInts(op.InputOrAttribute(1, "axes"));
  Sizes dims = op[0].dims();
  const int64_t rank = std::ssize(dims) + std::ssize(axes);
  if (!op.Require(rank <= kMaxRank, "the rank must be at most %d, but is %d", kMaxRank, rank))
    return {};
  for (int64_t& axis : axes) axis += axis < 0 ? rank : 0;
  std::ranges::sort(axes);
  for (int64_t last = -1; const int64_t axis : axes) {
    if (!op.Require(axis > std::exchange(last, axis) && axis <= std::ssize(dims),
                    "the axes must differ and lie within rank %d, but are %s", rank,
                    FormatInts(axes)))
      return {};
    dims.insert(dims.begin() + axis, 1);
  }
  return Reshape(op[0], dims);
}

Value TransposeOperator(Op& op) {
  Dims reversed = AxesFrom(0, op[0].rank());
  std::ranges::reverse(reversed);
  return Transpose(op[0], op.Has("perm") ? op.Ints("perm") : reversed);
}

Value ConcatOperator(Op& op) {
  Values parts = op.Inputs();
  // Exporters join an empty vector to tensors of any rank.
  std::erase_if(parts, [](Value part) { return part.dims() == Sizes{0}; });
  return parts.empty() ? op[0] : Concat(parts, op.Int("axis"));
}

Value Constant(Op& op) {
  for (const auto* name : {"value", "sparse_value", "value_float", "value_floats", "value_int",
                           "value_ints", "value_string", "value_strings"}) {
    if (op.Has(name)) return op.Constant(name);
  }
  return op.Fail("it has no value");
}

Value ConstantOfShape(Op& op) {
  const Value value =
      op.Has("value") ? AsScalar(op.Constant("value")) : op.builder().Scalar(0, DType::kFloat32);
  return Call("BroadcastTo", {value}, {SizesFrom("shape", op[0])});
}

Value Range(Op& op) {
  const DType dtype = op[0].dtype();
  const bool is_float = kFloats.contains(dtype);
  const auto wide = [&](int input) {
    return Cast(AsScalar(op[input]), is_float ? DType::kFloat64 : DType::kInt64);
  };
  const Value start = wide(0);
  const Value delta = wide(2);
  const Value count = is_float ? Call("Ceil", {(wide(1) - start) / delta})
                               : -Call("FloorDiv", {start - wide(1), delta});
  Value y = Iota(Maximum(Cast(count, DType::kInt64), 0.0), start.dtype());
  if (delta.number() != 1) y = y * delta;
  return Cast(start.number() == 0 ? y : y + start, dtype);
}

// How far each element of a matrix lies above the diagonal.
Value Diagonals(Value x) {
  return Iota(x.builder(), x.dim(-1)) - Unsqueeze(Iota(x.builder(), x.dim(-2)), 1);
}

Value EyeLike(Op& op) {
  return Cast(Equal(Diagonals(op.Ranked(0, 2, 2)), Integer(op.builder(), op.Int("k", 0))),
              op.Type("dtype", op[0].dtype()));
}

Value Trilu(Op& op) {
  const Value k = op.Optional(1) ? AsScalar(op[1]) : Integer(op.builder(), 0);
  const Value diagonals = Diagonals(op[0]);
  return Select(op.Flag("upper", true) ? diagonals >= k : diagonals <= k, op[0], 0.0);
}

Value DepthToSpace(Op& op) {
  const Value x = op.Ranked(0, 4, 4);
  const Size block = op.Count("blocksize");
  const Size depth = FloorDiv(x.dim(1), block * block);
  const Value y = op.Choice("mode", {"DCR", "CRD"}) == "DCR"
                      ? Transpose(ReshapeAxis(x, 1, {block, block, depth}), {0, 3, 4, 1, 5, 2})
                      : Transpose(ReshapeAxis(x, 1, {depth, block, block}), {0, 1, 4, 2, 5, 3});
  return Reshape(y, {x.dim(0), depth, x.dim(2) * block, x.dim(3) * block});
}

Value SpaceToDepth(Op& op) {
  const Value x = op.Ranked(0, 4, 4);
  const Size block = op.Count("blocksize");
  const Size height = FloorDiv(x.dim(2), block);
  const Size width = FloorDiv(x.dim(3), block);
  const Value blocks = Reshape(x, {x.dim(0), x.dim(1), height, block, width, block});
  const Dims order =
      op.Choice("mode", {"DCR", "CRD"}) == "DCR" ? Dims{0, 3, 5, 1, 2, 4} : Dims{0, 1, 3, 5, 2, 4};
  return Reshape(Transpose(blocks, order), {x.dim(0), x.dim(1) * block * block, height, width});
}

}  // namespace

std::vector<Operator> ShapeOperators() {
  return {
      Typed({"Identity", [](Op& op) { return op[0]; }}, Operands::kAny),
      {"Shape", ShapeOf},
      {"Size", [](Op& op) { return Integer(op.builder(), Product(op[0].dims())); }},
      {"Reshape", ReshapeOperator, 5},
      {"Flatten", FlattenOperator},
      {"Squeeze", Squeeze},
      {"Unsqueeze", UnsqueezeOperator},
      {"Transpose", TransposeOperator},
      {"Expand", [](Op& op) { return Call("BroadcastTo", {op[0]}, {SizesFrom("shape", op[1])}); }},
      {"Tile", [](Op& op) { return Call("Tile", {op[0]}, {SizesFrom("reps", op[1])}); }, 6},
      {"Concat", ConcatOperator, 4},
      {"Constant", Constant},
      {"ConstantOfShape", ConstantOfShape},
      {"Range", Range},
      Typed({"EyeLike", EyeLike}),
      {"Trilu", Trilu},
      {"DepthToSpace", DepthToSpace},
      {"SpaceToDepth", SpaceToDepth},
  };
}

}  // namespace tensord::onnx
