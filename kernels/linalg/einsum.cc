// Einsum as one batched matrix product, between rearrangements where the axes are out of order.

#include <algorithm>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/einsum_equation.h"
#include "kernels/linalg/kernels.h"
#include "kernels/linalg/matmul.h"
#include "kernels/linalg/rearrange.h"

namespace tensord::linalg {
namespace {

// The distinct `labels` that are, or are not, among `others`.
std::string Select(std::string_view labels, std::string_view others, bool among) {
  std::string selected;
  for (const char label : labels) {
    const bool is_among = others.find(label) != std::string_view::npos;
    if (is_among == among && selected.find(label) == std::string::npos) selected += label;
  }
  return selected;
}

std::string Common(std::string_view labels, std::string_view others) {
  return Select(labels, others, true);
}

std::string Without(std::string_view labels, std::string_view others) {
  return Select(labels, others, false);
}

template <class T>
absl::Status SumRows(const RunContext& context, const T* x, int64_t rows, int64_t length, T* y) {
  using Sum = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
  constexpr int64_t kChunk = 1 << 12;
  const Nanoseconds cost = 1 + static_cast<double>(length);
  return context.ParallelFor(rows, cost, [&](int64_t begin, int64_t end) -> absl::Status {
    for (int64_t row = begin; row < end; ++row) {
      Sum total = 0;
      for (int64_t start = 0; start < length; start += kChunk) {
        if (start > 0) RETURN_IF_ERROR(context.Checkpoint());
        Sum sum = 0;
        for (int64_t i = start; i < std::min(length, start + kChunk); ++i) {
          sum += static_cast<Sum>(x[row * length + i]);
        }
        total += sum;
      }
      y[row] = static_cast<T>(total);
    }
    return absl::OkStatus();
  });
}

// Takes a tensor from one list of labels to another: a repeated label reads a diagonal, and one
// that is left out is summed over.
class Relabelling {
 public:
  Relabelling(const EinsumEquation& equation, std::string_view from, std::string_view to)
      : result_(equation.DimsOf(to)) {
    const std::string summed = Without(from, to);
    const std::string order = std::string(to) + summed;
    const Dims strides = Shape(equation.DimsOf(from)).Strides();
    dims_ = equation.DimsOf(order);
    strides_.resize(order.size());
    for (size_t axis = 0; axis < from.size(); ++axis) {
      strides_[order.find(from[axis])] += strides[axis];
    }
    terms_ = Shape(equation.DimsOf(summed)).num_elements();
  }

  bool moves_nothing() const { return terms_ == 1 && IsDense(dims_, strides_); }

  int64_t scratch_elements() const {
    return (IsDense(dims_, strides_) ? 0 : Shape(dims_).num_elements()) +
           (terms_ == 1 ? 0 : result_.num_elements());
  }

  absl::Status Into(const RunContext& context, const Tensor& x, Tensor& y) const {
    if (terms_ == 1) return Rearrange(context, x, dims_, strides_, y);
    ASSIGN_OR_RETURN(const Tensor rows, Rearranged(context, x, dims_, strides_));
    return VisitOneOf<float, double, int32_t, int64_t>(
        x.dtype(), [&]<class T>(std::type_identity<T>) {
          return SumRows(context, rows.data<T>(), y.num_elements(), terms_, y.mutable_data<T>());
        });
  }

  absl::StatusOr<Tensor> Of(const RunContext& context, const Tensor& x) const {
    if (moves_nothing()) return x;
    ASSIGN_OR_RETURN(Tensor y, context.Temporary({x.dtype(), result_}));
    RETURN_IF_ERROR(Into(context, x, y));
    return y;
  }

 private:
  Shape result_;
  Dims dims_;  // The result's axes, and then those that are summed over.
  Dims strides_;
  int64_t terms_;
};

Plan PlanOneOperand(const EinsumEquation& equation, const TensorSpec& x, const TensorSpec& y) {
  const Relabelling relabelling(equation, equation.inputs[0], equation.output);
  return {.outputs = {y},
          .cost = static_cast<double>(x.num_elements() + y.num_elements()),
          .run =
              [relabelling](RunContext& context) {
                return relabelling.Into(context, context.input(0), context.output());
              },
          .scratch_bytes = SaturatingMul(relabelling.scratch_elements(), ElementBytes(x.dtype))};
}

Plan PlanTwoOperands(const EinsumEquation& equation, const TensorSpec& y) {
  const std::string& a = equation.inputs[0];
  const std::string& b = equation.inputs[1];
  const std::string batch = Common(equation.output, Common(a, b));
  const std::string inner = Without(Common(a, b), batch);
  const std::string rows = Without(Common(a, equation.output), batch);
  const std::string columns = Without(Common(b, equation.output), batch);
  const auto size = [&](std::string_view labels) {
    return Shape(equation.DimsOf(labels)).num_elements();
  };

  const BatchedProduct product = {
      .rows = size(rows),
      .columns = size(columns),
      .depth = size(inner),
      .transpose_a = a != batch + rows + inner && a == batch + inner + rows,
      .transpose_b = b != batch + inner + columns && b == batch + columns + inner,
      .batch = {size(batch)},
      .a_strides = {size(rows + inner)},
      .b_strides = {size(inner + columns)}};
  const Relabelling left(equation, a, product.transpose_a ? a : batch + rows + inner);
  const Relabelling right(equation, b, product.transpose_b ? b : batch + inner + columns);
  const Relabelling result(equation, batch + rows + columns, equation.output);

  const auto run = [=](RunContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const Tensor a_matrices, left.Of(context, context.list(0)[0]));
    ASSIGN_OR_RETURN(const Tensor b_matrices, right.Of(context, context.list(0)[1]));
    if (result.moves_nothing()) {
      return Multiply(context, product, a_matrices, b_matrices, context.output());
    }
    ASSIGN_OR_RETURN(Tensor unordered, context.Temporary(context.output().spec()));
    RETURN_IF_ERROR(Multiply(context, product, a_matrices, b_matrices, unordered));
    return result.Into(context, unordered, context.output());
  };
  const int64_t moved =
      left.scratch_elements() + right.scratch_elements() + result.scratch_elements();
  return {.outputs = {y},
          .cost = product.Cost(y.dtype) + static_cast<double>(size(a) + size(b) + moved),
          .run = run,
          .scratch_bytes = SaturatingMul(moved, ElementBytes(y.dtype)),
          .scratch_bytes_per_worker = product.scratch_bytes_per_worker(),
          .operations = product.operations()};
}

absl::StatusOr<Plan> PlanEinsum(const CallSpec& call) {
  const std::span<const TensorSpec> operands = call.list(0);
  if (operands.size() > 2) {
    return InvalidArgument("there must be one or two inputs, got %d", operands.size());
  }
  ASSIGN_OR_RETURN(const EinsumEquation equation,
                   EinsumEquation::Parse(call.attrs().String("equation"), operands));
  const TensorSpec y = {operands[0].dtype, equation.DimsOf(equation.output)};
  RETURN_IF_ERROR(CheckShape(y.shape));
  return operands.size() == 1 ? PlanOneOperand(equation, operands[0], y)
                              : PlanTwoOperands(equation, y);
}

}  // namespace

Kernel Einsum() {
  return {.name = "Einsum",
          .doc =
              "Multiplies one or two tensors and sums over the axes whose labels the result "
              "lacks. A label that an input repeats reads its diagonal.",
          .inputs = {NumberInput("", kReals, Arity::kList)},
          .attrs = {{.name = "equation",
                     .type = AttrType::kString,
                     .doc = "A label for each axis of the inputs and the result: ij,jk->ik."}},
          .arithmetic = Arithmetic::kAccumulating,
          .example = "0=[[1,2],[3,4]] 1=[[5,6],[7,8]] equation=ij,jk->ki",
          .plan = PlanEinsum};
}

}  // namespace tensord::linalg
