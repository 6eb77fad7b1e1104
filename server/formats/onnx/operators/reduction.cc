// Operators that combine the elements along axes.

#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "server/formats/onnx/expressions.h"
#include "server/formats/onnx/operators/families.h"

namespace tensord::onnx {
namespace {

using Reducer = std::function<Value(Value x, const Dims& axes, bool keep)>;

Lowering Reduction(Reducer reduce) {
  return [reduce = std::move(reduce)](Op& op) {
    Dims axes = op.KnownInts(op.InputOrAttribute(1, "axes"));
    if (axes.empty() && !op.Flag("noop_with_empty_axes")) axes = AxesFrom(0, op[0].rank());
    const DType dtype = op[0].dtype();
    return Cast(reduce(dtype == DType::kBool ? Cast(op[0], DType::kUint8) : op[0], axes,
                       op.Flag("keepdims", true)),
                dtype);
  };
}

Value Fractional(Value x) { return kFloats.contains(x.dtype()) ? x : Cast(x, DType::kFloat64); }

Value Sum(Value x, const Dims& axes, bool keep) { return Reduce("Sum", x, axes, keep); }

Value LogSumExp(Value x, const Dims& axes, bool keep) {
  x = Fractional(x);
  const Value largest = Reduce("Max", x, axes);
  const Value shift = Select(Call("IsFinite", {largest}), largest, 0.0);
  return Sum(Log(Sum(Exp(x - shift), axes, true)) + shift, axes, keep);
}

Lowering Extreme(std::string_view kernel) {
  return [kernel](Op& op) {
    const int axis = op[0].axis(op.Int("axis", 0));
    const bool last = op.Flag("select_last_index");
    const Value x = last ? Call("Reverse", {op[0]}, {{"dims", axis}}) : op[0];
    Value found = Cast(Call(kernel, {x}, {{"axis", axis}}), DType::kInt64);
    if (last) found = Integer(op.builder(), x.dim(axis) - 1) - found;
    return op.Flag("keepdims", true) ? Unsqueeze(found, axis) : found;
  };
}

Lowering Running(std::string_view kernel) {
  return [kernel](Op& op) {
    return Cast(Call(kernel, {op[0]},
                     {{"axis", op.KnownInt(op[1])},
                      {"exclusive", op.Flag("exclusive")},
                      {"reverse", op.Flag("reverse")}}),
                op[0].dtype());
  };
}

// `logs` has the classes on axis 1.
Value Loss(Op& op, Value logs) {
  Value target = Cast(op[1], DType::kInt64);
  const Value ignored = op.Has("ignore_index")
                            ? Equal(target, Integer(op.builder(), op.Int("ignore_index")))
                            : op.builder().Scalar(0, DType::kBool);
  target = Select(ignored, Number(target, 0), target);
  const Value weights =
      Select(ignored, Number(logs, 0),
             op.Optional(2) ? Gather(op[2], target, 0) : Filled(logs, target.dims(), 1));
  const Value picked = ReshapeAxis(GatherAlong(logs, Unsqueeze(target, 1), 1), 1, {});
  const Value losses = Select(ignored, Number(logs, 0), -picked * weights);
  const std::string_view reduction = op.Choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return losses;
  const Dims all = AxesFrom(0, losses.rank());
  return reduction == "sum" ? Sum(losses, all, false)
                            : Sum(losses, all, false) / Sum(weights, all, false);
}

}  // namespace

std::vector<Operator> ReductionOperators() {
  return {
      {"ReduceSum", Reduction(Sum)},
      {"ReduceMean", Reduction([](Value x, const Dims& axes, bool keep) {
         return Reduce("Mean", Fractional(x), axes, keep);
       })},
      {"ReduceProd", Reduction(std::bind_front(Reduce, "Prod"))},
      {"ReduceMax", Reduction(std::bind_front(Reduce, "Max"))},
      {"ReduceMin", Reduction(std::bind_front(Reduce, "Min"))},
      {"ReduceSumSquare",
       Reduction([](Value x, const Dims& axes, bool keep) { return Sum(x * x, axes, keep); })},
      {"ReduceL1",
       Reduction([](Value x, const Dims& axes, bool keep) { return Sum(Abs(x), axes, keep); })},
      {"ReduceL2", Reduction([](Value x, const Dims& axes, bool keep) {
         return Sqrt(Sum(Call("Square", {Fractional(x)}), axes, keep));
       })},
      {"ReduceLogSum", Reduction([](Value x, const Dims& axes, bool keep) {
         return Log(Sum(Fractional(x), axes, keep));
       })},
      {"ReduceLogSumExp", Reduction(LogSumExp)},
      {"ArgMax", Extreme("ArgMax")},
      {"ArgMin", Extreme("ArgMin")},
      {"CumSum", Running("Cumsum")},
      {"CumProd", Running("Cumprod")},
      {"NegativeLogLikelihoodLoss", [](Op& op) { return Loss(op, op[0]); }},
      {"SoftmaxCrossEntropyLoss",
       [](Op& op) {
         const Value logs = LogSoftmax(op[0], 1);
         return Values{Loss(op, logs), logs};
       }},
  };
}

}  // namespace tensord::onnx
