#include "server/engine/profile.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_join.h"
#include "kernels/core/status_macros.h"
#include "kernels/linalg/weights.h"
#include "server/engine/run/execution.h"

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

// Between Load and Store, with the inputs' bytes from before Compute.
StepProfile Describe(const Node& node, const Execution& execution,
                     std::span<const int64_t> input_bytes) {
  StepProfile profile;
  std::vector<std::string> specs;
  for (const Tensor& output : execution.outputs()) {
    specs.push_back(output.spec().ToString());
    profile.bytes += output.bytes();
  }
  profile.outputs = absl::StrJoin(specs, " ");
  const Step* const step = execution.step();
  if (step == nullptr || step->is_view()) return {profile.outputs};
  profile.operations = step->plan().operations;
  const int64_t written = profile.bytes;
  for (size_t i = 0; i < input_bytes.size(); ++i) {
    // Of a table, only what is looked up is read.
    const bool is_table = node.inputs[i] < 0 && profile.operations == 0;
    profile.bytes += is_table ? std::min(input_bytes[i], written) : input_bytes[i];
  }
  return profile;
}

}  // namespace

std::string KindOf(const Node& node) {
  return std::string(node.kind().empty() && node.call != nullptr ? node.call->kernel().doc
                                                                 : node.kind());
}

std::string DetailsOf(const Program& program, const Node& node) {
  if (node.call == nullptr) return "";
  const Attrs& attrs = node.call->attrs();
  std::vector<std::string> words;
  for (int i = 0; i < std::ssize(node.inputs); ++i) {
    if (node.inputs[i] >= 0) continue;
    const Tensor& constant = program.constant(node.inputs[i]);
    const bool is_packed = i == 1 && linalg::IsPacked(attrs);
    const TensorSpec spec =
        is_packed ? TensorSpec{constant.dtype(), attrs.Ints(linalg::kPackedFrom)} : constant.spec();
    words.push_back(
        absl::StrFormat("%s=%s%s", node.call->InputName(i), spec, is_packed ? "(packed)" : ""));
  }
  for (const Attr& attr : node.call->kernel().attrs) {
    const AttrValue& value = attrs.Value(attr.name);
    if (value.is_null() || attr.name == linalg::kPackedFrom) continue;
    if (attr.default_value && attr.default_value->ToString() == value.ToString()) continue;
    words.push_back(absl::StrFormat("%s=%s", attr.name, value.ToString()));
  }
  return absl::StrJoin(words, " ");
}

absl::StatusOr<std::vector<StepProfile>> Profile(const Invocation& invocation,
                                                 const Tensors& inputs, int runs,
                                                 const Environment& environment) {
  const auto& nodes = invocation.executable->program().nodes;
  ASSIGN_OR_RETURN(Tensor times, Tensor::Allocate({DType::kFloat32, {std::ssize(nodes), runs}},
                                                  environment.account));
  const auto times_of = [&](size_t index) {
    return times.mutable_values<float>().subspan(index * runs, runs);
  };
  std::vector<StepProfile> steps;
  for (int run = -1; run < runs; ++run) {
    Tensors shared = inputs;
    Execution execution(invocation, environment, std::span(shared));
    for (size_t index = 0; index < nodes.size(); ++index) {
      RETURN_IF_ERROR(execution.Load());
      absl::InlinedVector<int64_t, 4> input_bytes;
      for (const Tensor& input : execution.inputs()) input_bytes.push_back(input.bytes());
      const Clock::time_point start = Clock::now();
      RETURN_IF_ERROR(execution.Compute());
      if (run < 0) {
        steps.push_back(Describe(nodes[index], execution, input_bytes));
      } else {
        times_of(index)[run] = std::chrono::duration<float>(Clock::now() - start).count();
      }
      execution.Store();
    }
  }
  for (size_t index = 0; index < nodes.size(); ++index) {
    const std::span<float> own = times_of(index);
    std::ranges::nth_element(own, own.begin() + runs / 2);
    steps[index].seconds = own[runs / 2];
  }
  return steps;
}

}  // namespace tensord
