#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

#include "server/engine/ir/builder.h"

// The words that lowerings are written in. An axis may count from the end. A wrong argument fails
// the builder.
namespace tensord::onnx {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The first input must be there.
Value Call(std::string_view kernel, const Values& inputs, Args args = {});

// A procedure with one result, which has the type `output`.
using Computation =
    std::function<absl::StatusOr<Tensor>(const Environment&, std::span<Tensor> inputs)>;
Value Compute(std::string_view name, const Values& inputs, const SymbolicSpec& output,
              Computation compute);

// Numbers, in the dtype of `like`.
Value Number(Value like, double number);
Value SizeLike(Value like, const Size& size);
Value Filled(Value like, const Sizes& dims, double number);
// The least value of that dtype: -inf for floats.
double Lowest(DType dtype);

// As int64.
Value Integer(Builder& builder, const Size& size);
Value Integers(Builder& builder, const Dims& numbers);
Value Iota(Builder& builder, const Size& count);

// From 0 up to a scalar that may depend on data.
Value Iota(Value stop, DType dtype);

// A number, or a value, beside a value whose dtype it takes.
class Operand {
 public:
  Operand(Value value) : value_(value) {}      // NOLINT(google-explicit-constructor)
  Operand(double number) : number_(number) {}  // NOLINT(google-explicit-constructor)
  Value Beside(Value other) const { return value_ ? value_ : Number(other, number_); }

 private:
  Value value_;
  double number_ = 0;
};

Value operator-(Value x);
Value operator-(Value a, double b);
Value operator-(double a, Value b);
Value operator/(Value a, double b);
Value operator<(Value a, Operand b);
Value operator<=(Value a, Operand b);
Value operator>(Value a, Operand b);
Value operator>=(Value a, Operand b);
Value operator&(Value a, Value b);
Value Equal(Value a, Operand b);
Value Minimum(Value a, Operand b);
Value Maximum(Value a, Operand b);
Value Clamp(Value x, Operand low, Operand high);
Value Select(Value condition, Value then, Operand otherwise);
Value Complement(Value integers);
Value Abs(Value x);
Value Exp(Value x);
Value Log(Value x);
Value Sqrt(Value x);
Value Floor(Value x);
Value Tanh(Value x);
Value Sigmoid(Value x);
// `x` itself if the other is none.
Value Plus(Value x, Value addend);
Value Times(Value x, Value factor);

// [begin, end), cut to what there is.
Sizes DimsOf(Value x, int64_t begin, int64_t end = kMaxRank);
Sizes Join(std::initializer_list<Sizes> parts);
Dims AxesFrom(int64_t begin, int64_t end);
// With `sizes` in place of one axis.
Value ReshapeAxis(Value x, int64_t axis, const Sizes& sizes);
// A matrix, whose rows are the axes before `axis`.
Value Flatten(Value x, int64_t axis);
Value AsScalar(Value x);
Value AsVector(Value x);
// A vector, or a scalar, that broadcasts along that axis of `like`. None stays none.
Value Along(Value vector, Value like, int64_t axis);
Value Unsqueeze(Value x, int64_t axis);
Value MoveAxis(Value x, int64_t from, int64_t to);
Value Broadcast(Value x, const Sizes& dims);
Value Concat(const Values& parts, int64_t axis);
Value Stack(const Values& parts, int64_t axis);
Value Slice(Value x, int64_t axis, const Size& begin, const Size& count);
// Without that axis.
Value At(Value x, int64_t axis, const Size& index);
Values Split(Value x, int64_t axis, const Sizes& sizes);
// `amounts` has before and after for each axis. A negative one cuts.
Value Pad(Value x, const Sizes& amounts, double fill = 0);
Value PadAxis(Value x, int64_t axis, const Size& before, const Size& after, double fill = 0);
Value Gather(Value x, Value indices, int64_t axis, int64_t batch_axes = 0);
// Elements along one axis, by `indices` that agree with `x` on the others.
Value GatherAlong(Value x, Value indices, int64_t axis);
// `x` with `updates` at rows of coordinates. `reduction` is none, add, mul, max or min.
Value Scatter(Value x, Value coordinates, Value updates, std::string_view reduction);
// Turns round the first `lengths[i]` items of each x[i].
Value ReverseFirst(Value x, Value lengths);
// As int64, with those that count from the end counting from the start.
Value FromStart(Value indices, Value size);

// `kernel` is Sum, Mean, Prod, Max or Min. The result keeps the dtype.
Value Reduce(std::string_view kernel, Value x, const Dims& axes, bool keep = true);
Value MatMul(Value a, Value b, bool transpose_b = false);
// A product of matrices, where a vector `a` counts as a row and a vector `b` as a column.
Value WithVectors(Value a, Value b, absl::FunctionRef<Value(Value, Value)> multiply);
Value Softmax(Value x, int64_t axis = -1);
Value LogSoftmax(Value x, int64_t axis);

}  // namespace tensord::onnx
