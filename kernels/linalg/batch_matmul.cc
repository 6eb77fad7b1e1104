#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/epilogue_plan.h"
#include "kernels/linalg/integer_product.h"
#include "kernels/linalg/kernels.h"
#include "kernels/linalg/matmul.h"
#include "kernels/linalg/rearrange.h"
#include "kernels/linalg/shared_pass.h"
#include "kernels/linalg/weights.h"

namespace tensord::linalg {
namespace {

Shape BatchOf(const TensorSpec& spec) { return Dims(spec.dims().begin(), spec.dims().end() - 2); }

Dims BatchStrides(const TensorSpec& spec, int batch_rank) {
  Dims strides = BroadcastStrides(spec.shape, batch_rank + 2);
  strides.resize(batch_rank);
  return strides;
}

absl::StatusOr<BatchedProduct> PlanProduct(const CallSpec& call, bool transpose_a,
                                           bool transpose_b) {
  const TensorSpec& a = call.input(0);
  const TensorSpec b = WeightsSpec(call);
  RETURN_IF_ERROR(CheckRank("a", a, 2, kMaxRank));
  RETURN_IF_ERROR(CheckRank("b", b, 2, kMaxRank));

  BatchedProduct product = {.transpose_a = transpose_a,
                            .transpose_b = transpose_b,
                            .b_is_packed = IsPacked(call.attrs())};
  product.rows = a.dim(product.transpose_a ? -1 : -2);
  product.depth = a.dim(product.transpose_a ? -2 : -1);
  product.columns = b.dim(product.transpose_b ? -2 : -1);
  if (const int64_t b_rows = b.dim(product.transpose_b ? -1 : -2); b_rows != product.depth) {
    return InvalidArgument("inner dimensions differ: a %s%s has %d columns, b %s%s has %d rows", a,
                           product.transpose_a ? " transposed" : "", product.depth, b,
                           product.transpose_b ? " transposed" : "", b_rows);
  }

  absl::StatusOr<Shape> batch = Broadcast(BatchOf(a), BatchOf(b));
  if (!batch.ok()) {
    return InvalidArgument("the batch axes of a %s and b %s must be equal or 1", a, b);
  }
  product.batch = *std::move(batch);
  product.a_strides = BatchStrides(a, product.batch.rank());
  product.b_strides = BatchStrides(b, product.batch.rank());
  return product;
}

absl::StatusOr<TensorSpec> ResultOf(const BatchedProduct& product, DType dtype) {
  Dims dims = product.batch.dims();
  dims.insert(dims.end(), {product.rows, product.columns});
  RETURN_IF_ERROR(CheckShape(dims));
  return TensorSpec{dtype, dims};
}

absl::StatusOr<Plan> PlanMatMul(const CallSpec& call, bool fused) {
  ASSIGN_OR_RETURN(const BatchedProduct product, PlanProduct(call, call.attrs().Bool("transposeA"),
                                                             call.attrs().Bool("transposeB")));
  ASSIGN_OR_RETURN(const TensorSpec y, ResultOf(product, call.input(0).dtype));
  EpiloguePlan finish;
  if (fused) {
    ASSIGN_OR_RETURN(finish, EpiloguePlan::Make(call, y.shape, y.rank() - 1));
  }
  const auto run = [product, finish](RunContext& context) -> absl::Status {
    ASSIGN_OR_RETURN(const EpiloguePlan::Bound bound, finish.Bind(context));
    return Multiply(context, product, context.input(0), context.input(1), context.output(),
                    bound.epilogue);
  };
  return Plan{.outputs = {y},
              .cost = product.Cost(y.dtype),
              .run = run,
              .scratch_bytes = finish.scratch_bytes(),
              .scratch_bytes_per_worker = product.scratch_bytes_per_worker(),
              .shared_pass = SharedPass::Of(product, call.input(1), finish),
              .operations = product.operations()};
}

absl::Status MultiplyIntegers(RunContext& context, const BatchedProduct& p,
                              const IntegerProduct& product) {
  const Tensor& b = context.input(1);
  // With one b for all, the rows of a follow one another.
  const bool is_one = b.num_elements() == p.depth * p.columns || p.b_is_packed;
  const int64_t count = is_one ? 1 : p.batch.num_elements();
  const int64_t rows = p.rows * p.batch.num_elements() / count;
  for (int64_t index = 0; index < count; ++index) {
    const Origin origin = p.OriginOf(index);
    const Tensor one = p.b_is_packed ? b : b.As({b.dtype(), {p.depth, p.columns}}, origin.b);
    const auto read = [&](int64_t first, int64_t end, int64_t, uint8_t, uint8_t* target,
                          int64_t stride) {
      for (int64_t row = first; row < end; ++row, target += stride) {
        std::copy_n(context.input(0).data<uint8_t>() + origin.a + row * p.depth, p.depth, target);
      }
    };
    RETURN_IF_ERROR(product.Run(context, {one, origin.row, rows, read}));
  }
  return absl::OkStatus();
}

absl::StatusOr<Plan> PlanMatMulInteger(const CallSpec& call) {
  ASSIGN_OR_RETURN(const BatchedProduct batched, PlanProduct(call, false, false));
  ASSIGN_OR_RETURN(const TensorSpec y, ResultOf(batched, DType::kInt32));
  ASSIGN_OR_RETURN(const auto product,
                   IntegerProduct::Make(call, y.shape, batched.depth, 1, batched.rows));
  Plan plan = product.plan();
  plan.run = [batched, product](RunContext& context) {
    return MultiplyIntegers(context, batched, product);
  };
  return plan;
}

Inferred InferProduct(const SymbolicCall& call, DType dtype, bool transpose_a, bool transpose_b) {
  const Sizes& a = call.input(0).dims;
  const Sizes b = WeightsDims(call);
  if (a.size() < 2 || b.size() < 2) return Inferred::Never();
  std::optional<Sizes> dims = BroadcastDims({a.begin(), a.end() - 2}, {b.begin(), b.end() - 2});
  if (!dims || Differ(a.end()[transpose_a ? -2 : -1], b.end()[transpose_b ? -1 : -2]))
    return Inferred::Never();
  dims->insert(dims->end(), {a.end()[transpose_a ? -1 : -2], b.end()[transpose_b ? -2 : -1]});
  return Inferred::One({dtype, *std::move(dims)});
}

Inferred InferMatMul(const SymbolicCall& call) {
  return InferProduct(call, call.input(0).dtype, call.attrs().Bool("transposeA"),
                      call.attrs().Bool("transposeB"));
}

std::vector<Attr> TransposeAttrs() {
  return {{"transposeA", AttrType::kBool, false, "Swaps the last two axes of a first."},
          {"transposeB", AttrType::kBool, false, "Swaps the last two axes of b first."}};
}

}  // namespace

Kernel BatchMatMul() {
  return {.name = "BatchMatMul",
          .doc = "Matrix product over the last two axes. The axes before them broadcast.",
          .inputs = {NumberInput("a", kReals), NumberInput("b", kReals)},
          .attrs = TransposeAttrs(),
          .arithmetic = Arithmetic::kAccumulating,
          .example = "a=[[1,2],[3,4]] b=[[5,6],[7,8]]",
          .plan = [](const CallSpec& call) { return PlanMatMul(call, /*fused=*/false); },
          .shapes = InferMatMul};
}

Kernel FusedMatMul() {
  return WithEpilogue(
      {.name = "_FusedMatMul",
       .doc = "BatchMatMul, plus a bias, plus a residual of the result's shape, then an "
              "activation. The "
              "bias and the weights of prelu broadcast to the result.",
       .inputs = {NumberInput("a", kRealsTo32), NumberInput("b", kRealsTo32)},
       .attrs = TransposeAttrs(),
       .arithmetic = Arithmetic::kFractional,
       .example = "a=[[1,2],[3,4]] b=[[5,6],[7,8]] bias=[-20,1] activation=relu",
       .plan = [](const CallSpec& call) { return PlanMatMul(call, /*fused=*/true); },
       .shapes = InferMatMul});
}

Kernel MatMulInteger() {
  return IntegerProduct::Declare(
      {.name = "MatMulInteger",
       .doc = "BatchMatMul of a - aZeroPoint and b - bZeroPoint, exact in int32. A zero point has "
              "its operand's dtype, and one value, or one for each row of a or column of b. Times "
              "a scale, for all columns or for each, "
              "the result is float32, and takes a bias, a residual and an activation as "
              "_FusedMatMul does. With yScale it is then "
              "Round(y / yScale) + yZeroPoint, cast to that zero point's dtype.",
       .example = "a=uint8:[[1,2],[3,4]] b=int8:[[5,-6],[7,8]] aZeroPoint=uint8:2 scale=[0.5,2] "
                  "bias=[1,2] yScale=2 yZeroPoint=uint8:9",
       .plan = PlanMatMulInteger,
       .shapes =
           [](const SymbolicCall& call) {
             return InferProduct(call, IntegerProduct::ResultType(call), false, false);
           }},
      {"a", "b", "aZeroPoint", "bZeroPoint"});
}

}  // namespace tensord::linalg
