#include "kernels/linalg/weights.h"

#include <utility>

#include "kernels/linalg/packed_matrix.h"

namespace tensord::linalg {
namespace {

absl::StatusOr<Plan> PlanPack(const CallSpec& call) {
  const TensorSpec& b = call.input(0);
  PackedMatrix::Source source = {.dtype = b.dtype,
                                 .depth = b.shape.Product(0, b.rank() - 1),
                                 .columns = b.dim(-1) / call.attrs().Int("count"),
                                 .count = call.attrs().Int("count"),
                                 .transposed = call.attrs().Bool("transposed"),
                                 .for_dots = call.attrs().Bool("forDots")};
  if (source.transposed) std::swap(source.depth, source.columns);
  return Plan{.outputs = {source.PackedSpec()},
              .cost = CopyCost(2 * b.bytes()),
              .run = [source](RunContext& context) {
                return PackedMatrix::Pack(context, source, context.input(0), context.output());
              }};
}

}  // namespace

const Kernel& PackKernel() {
  static const auto* const kernel =
      new Kernel{.name = "PackWeights",
                 .doc = "",
                 .inputs = {{"b",
                             {DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kInt8,
                              DType::kUint8}}},
                 .attrs = {{"count", AttrType::kInt, 1},
                           {"transposed", AttrType::kBool, false},
                           {"forDots", AttrType::kBool, false}},
                 .example = "",
                 .plan = PlanPack};
  return *kernel;
}

Kernel TakingPacked(Kernel product) {
  product.inputs[1] = {product.inputs[1].name};
  product.attrs.push_back({kPackedFrom, AttrType::kInts});
  return product;
}

bool IsPacked(const Attrs& attrs) { return attrs.Declares(kPackedFrom); }

TensorSpec WeightsSpec(const CallSpec& call) {
  if (!IsPacked(call.attrs())) return call.input(1);
  return {call.input(1).dtype, call.attrs().Ints(kPackedFrom)};
}

Sizes WeightsDims(const SymbolicCall& call) {
  return IsPacked(call.attrs()) ? call.Ints(kPackedFrom) : call.input(1).dims;
}

}  // namespace tensord::linalg
