#include <farmhash.h>

#include <cstdint>
#include <vector>

#include "kernels/index/indices.h"
#include "kernels/text/family.h"
#include "kernels/text/string_length.h"

namespace tensord::text {
namespace {

constexpr int64_t kMostInt32Buckets = int64_t{1} << 31;

Nanoseconds CostPerString(double length) { return 15 + 0.1 * length; }

absl::Status Run(RunContext& context, uint64_t buckets) {
  const Tensor& input = context.input(0);
  const auto* strings = input.data<StringElement>();
  const index::IndexWriter y(context.output());
  const auto hash = [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const uint64_t fingerprint = util::Fingerprint64(strings[i].data(), strings[i].size());
      y.Set(i, static_cast<int64_t>(fingerprint % buckets));
    }
  };
  return context.ParallelFor(input.num_elements(), CostPerString(MeanLength(input)), hash);
}

absl::StatusOr<Plan> PlanHashBucket(const CallSpec& call) {
  const TensorSpec& input = call.input(0);
  const int64_t buckets = call.attrs().Int("numBuckets");
  return Plan{
      .outputs = {{buckets <= kMostInt32Buckets ? DType::kInt32 : DType::kInt64, input.shape}},
      .cost = CostPerString(kTypicalLength) * static_cast<double>(input.num_elements()),
      .run = [buckets](RunContext& context) { return Run(context, buckets); }};
}

}  // namespace

void AddStringToHashBucketFast(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "StringToHashBucketFast",
      .doc = "FarmHash's Fingerprint64 of each string, modulo numBuckets. The result is int32, or "
             "int64 for more than 2^31 buckets.",
      .inputs = {{"input", kStrings}},
      .attrs = {{"numBuckets", AttrType::kInt, std::nullopt, "The number of buckets.", 1}},
      .example = R"(input=["a","b","c"] numBuckets=10)",
      .plan = PlanHashBucket,
  });
}

}  // namespace tensord::text
