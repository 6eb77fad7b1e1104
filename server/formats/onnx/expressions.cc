#include "server/formats/onnx/expressions.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>

#include "kernels/core/status.h"
#include "kernels/core/status_macros.h"
#include "server/engine/deferred.h"

namespace tensord::onnx {

Value Call(std::string_view kernel, const Values& inputs, Args args) {
  return inputs[0].builder().Call(kernel, inputs, std::move(args));
}

Value Compute(std::string_view name, const Values& inputs, const SymbolicSpec& output,
              Computation compute) {
  const auto run = [compute = std::move(compute)](
                       const Environment& environment,
                       std::span<Tensor> given) -> absl::StatusOr<Tensors> {
    ASSIGN_OR_RETURN(Tensor y, compute(environment, given));
    return Tensors{std::move(y)};
  };
  return CallProcedure(inputs[0].builder(), name, run, inputs, {output})[0];
}

Value Number(Value like, double number) { return like.builder().Scalar(number, like.dtype()); }

Value SizeLike(Value like, const Size& size) {
  return Cast(Integer(like.builder(), size), like.dtype());
}

Value Filled(Value like, const Sizes& dims, double number) {
  return Broadcast(Number(like, number), dims);
}

double Lowest(DType dtype) {
  return VisitDType(dtype, []<class T>(std::type_identity<T>) {
    if constexpr (std::is_integral_v<T>) return static_cast<double>(std::numeric_limits<T>::min());
    return -kInfinity;
  });
}

Value Integer(Builder& builder, const Size& size) {
  return builder.OfSizes({size}, {DType::kInt64, {}});
}

Value Integers(Builder& builder, const Dims& numbers) {
  return builder.Constant(
      Tensor::Copy<int64_t>({std::ssize(numbers)}, numbers, builder.environment().account));
}

Value Iota(Builder& builder, const Size& count) {
  return builder.Call("Range", {},
                      {{"start", 0}, {"stop", Max(count, 0)}, {"dtype", DType::kInt64}});
}

Value Iota(Value stop, DType dtype) {
  return stop.builder().Call("Range", {}, {{"start", 0}, {"stop", stop}, {"dtype", dtype}});
}

Value operator-(Value x) { return Call("Neg", {x}); }
Value operator-(Value a, double b) { return a - Number(a, b); }
Value operator-(double a, Value b) { return Number(b, a) - b; }
Value operator/(Value a, double b) { return a / Number(a, b); }
Value operator&(Value a, Value b) { return Call("LogicalAnd", {a, b}); }
Value operator<(Value a, Operand b) { return Call("Less", {a, b.Beside(a)}); }
Value operator<=(Value a, Operand b) { return Call("LessEqual", {a, b.Beside(a)}); }
Value operator>(Value a, Operand b) { return Call("Greater", {a, b.Beside(a)}); }
Value operator>=(Value a, Operand b) { return Call("GreaterEqual", {a, b.Beside(a)}); }
Value Equal(Value a, Operand b) { return Call("Equal", {a, b.Beside(a)}); }
Value Minimum(Value a, Operand b) { return Call("Minimum", {a, b.Beside(a)}); }
Value Maximum(Value a, Operand b) { return Call("Maximum", {a, b.Beside(a)}); }
Value Clamp(Value x, Operand low, Operand high) { return Minimum(Maximum(x, low), high); }
Value Abs(Value x) { return Call("Abs", {x}); }
Value Exp(Value x) { return Call("Exp", {x}); }
Value Log(Value x) { return Call("Log", {x}); }
Value Sqrt(Value x) { return Call("Sqrt", {x}); }
Value Floor(Value x) { return Call("Floor", {x}); }
Value Tanh(Value x) { return Call("Tanh", {x}); }
Value Sigmoid(Value x) { return Call("Sigmoid", {x}); }
Value Plus(Value x, Value addend) { return addend ? x + addend : x; }
Value Times(Value x, Value factor) { return factor ? x * factor : x; }

Value Complement(Value integers) {
  return Call("BitwiseXor", {integers, Cast(Integer(integers.builder(), -1), integers.dtype())});
}

Value Select(Value condition, Value then, Operand otherwise) {
  return Call("Select", {condition, then, otherwise.Beside(then)});
}

Sizes DimsOf(Value x, int64_t begin, int64_t end) {
  const auto place = [rank = int64_t{x.rank()}](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  return {x.dims().begin() + place(begin), x.dims().begin() + std::max(place(begin), place(end))};
}

Sizes Join(std::initializer_list<Sizes> parts) {
  Sizes sizes;
  for (const Sizes& part : parts) sizes.insert(sizes.end(), part.begin(), part.end());
  return sizes;
}

Dims AxesFrom(int64_t begin, int64_t end) {
  Dims axes(std::max<int64_t>(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Value ReshapeAxis(Value x, int64_t axis, const Sizes& sizes) {
  return Reshape(x, Join({DimsOf(x, 0, x.axis(axis)), sizes, DimsOf(x, x.axis(axis) + 1)}));
}

Value Flatten(Value x, int64_t axis) {
  return Reshape(x, {Product(DimsOf(x, 0, axis)), Product(DimsOf(x, axis))});
}

Value AsScalar(Value x) { return Reshape(x, {}); }
Value AsVector(Value x) { return Reshape(x, {Product(x.dims())}); }

Value Along(Value vector, Value like, int64_t axis) {
  if (!vector || vector.rank() == 0) return vector;
  Sizes dims(std::max(like.rank() - like.axis(axis), 1), 1);
  dims[0] = Product(vector.dims());
  return Reshape(vector, dims);
}

Value Unsqueeze(Value x, int64_t axis) { return Call("ExpandDims", {x}, {{"dim", axis}}); }

Value MoveAxis(Value x, int64_t from, int64_t to) {
  const int source = x.axis(from);
  const int target = x.axis(to);
  if (source == target) return x;
  Dims perm = AxesFrom(0, x.rank());
  perm.erase(perm.begin() + source);
  perm.insert(perm.begin() + target, source);
  return Transpose(x, perm);
}

Value Broadcast(Value x, const Sizes& dims) {
  return x.dims() == dims ? x : Call("BroadcastTo", {x}, {{"shape", dims}});
}

Value Concat(const Values& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : Call("Concat", parts, {{"axis", axis}});
}

Value Stack(const Values& parts, int64_t axis) { return Call("Pack", parts, {{"axis", axis}}); }

Value Slice(Value x, int64_t axis, const Size& begin, const Size& count) {
  if (begin == 0 && count == x.dim(axis)) return x;
  const Sizes before(x.axis(axis), 0);
  return Call("Slice", {x},
              {{"begin", Join({before, {begin}, Sizes(DimsOf(x, x.axis(axis) + 1).size(), 0)})},
               {"size", Join({DimsOf(x, 0, x.axis(axis)), {count}, DimsOf(x, x.axis(axis) + 1)})}});
}

Value At(Value x, int64_t axis, const Size& index) {
  return ReshapeAxis(Slice(x, axis, index, 1), axis, {});
}

Values Split(Value x, int64_t axis, const Sizes& sizes) {
  Values parts;
  Size begin = 0;
  for (const Size& size : sizes) {
    parts.push_back(Slice(x, axis, begin, size));
    begin = begin + size;
  }
  if (Differ(begin, x.dim(axis))) {
    x.builder().Fail(InNode(InvalidArgument("the parts must add up to axis %d of %s", axis,
                                            SymbolicSpec{x.dtype(), x.dims()}.ToString()),
                            x.builder().name(), "Split"));
  }
  return parts;
}

Value Pad(Value x, const Sizes& amounts, double fill) {
  Sizes added;
  for (const Size& amount : amounts) added.push_back(Max(amount, 0));
  Args args = {{"paddings", added}};
  if (fill != 0) args.emplace_back("constantValue", fill);
  Value y = added == Sizes(added.size(), 0) ? x : Call("PadV2", {x}, args);
  for (int64_t axis = 0; 2 * axis + 1 < std::ssize(amounts); ++axis) {
    y = Slice(y, axis, added[2 * axis] - amounts[2 * axis],
              x.dim(axis) + amounts[2 * axis] + amounts[2 * axis + 1]);
  }
  return y;
}

Value PadAxis(Value x, int64_t axis, const Size& before, const Size& after, double fill) {
  const auto zeros = [](const Sizes& dims) { return Sizes(2 * dims.size(), 0); };
  return Pad(
      x,
      Join(
          {zeros(DimsOf(x, 0, x.axis(axis))), {before, after}, zeros(DimsOf(x, x.axis(axis) + 1))}),
      fill);
}

Value Gather(Value x, Value indices, int64_t axis, int64_t batch_axes) {
  return Call("GatherV2", {x, indices}, {{"axis", x.axis(axis)}, {"batchDims", batch_axes}});
}

Value GatherAlong(Value x, Value indices, int64_t axis) {
  return MoveAxis(Gather(MoveAxis(x, axis, -1), MoveAxis(indices, axis, -1), -1, x.rank() - 1), -1,
                  axis);
}

Value Scatter(Value x, Value coordinates, Value updates, std::string_view reduction) {
  if (reduction == "none") return Call("TensorScatterUpdate", {x, coordinates, updates});
  return Call("TensorScatterReduce", {x, coordinates, updates},
              {{"reduction", std::string(reduction)}});
}

Value ReverseFirst(Value x, Value lengths) {
  const Value times = Iota(x.builder(), x.dim(1));
  const Value ends = Unsqueeze(Cast(lengths, DType::kInt64), 1);
  return Gather(x, Select(times < ends, ends - times - 1, times), 1, 1);
}

Value FromStart(Value indices, Value size) {
  indices = Cast(indices, DType::kInt64);
  const std::optional<Sizes> elements = indices.elements();
  if (elements && std::ranges::all_of(*elements, &Size::non_negative)) return indices;
  // One that is out of range keeps its value, for the error's sake.
  return Select((indices < 0.0) & (indices >= -size), indices + size, indices);
}

Value Reduce(std::string_view kernel, Value x, const Dims& axes, bool keep) {
  if (axes.empty()) return x;
  return Cast(Call(kernel, {x},
                   {{kernel == "Max" ? "reductionIndices" : "axis", axes}, {"keepDims", keep}}),
              x.dtype());
}

Value MatMul(Value a, Value b, bool transpose_b) {
  return Call("BatchMatMul", {a, b}, {{"transposeB", transpose_b}});
}

Value WithVectors(Value a, Value b, absl::FunctionRef<Value(Value, Value)> multiply) {
  Value y = multiply(a.rank() == 1 ? Unsqueeze(a, 0) : a, b.rank() == 1 ? Unsqueeze(b, 1) : b);
  if (a.rank() == 1) y = ReshapeAxis(y, -2, {});
  return b.rank() == 1 ? ReshapeAxis(y, -1, {}) : y;
}

Value Softmax(Value x, int64_t axis) {
  if (x.dtype() == DType::kFloat64) return Exp(LogSoftmax(x, axis));
  return Call("Softmax", {x}, {{"dim", x.axis(axis)}});
}

Value LogSoftmax(Value x, int64_t axis) {
  const Value shifted = x - Reduce("Max", x, {axis});
  return shifted - Log(Reduce("Sum", Exp(shifted), {axis}));
}

}  // namespace tensord::onnx
