#include "server/inference/classification.h"

#include <algorithm>
#include <string>
#include <utility>

#include "kernels/core/convert.h"
#include "kernels/core/element_text.h"
#include "kernels/core/kernel_call.h"
#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

std::string ScoreText(const Tensor& scores, int64_t index) {
  const std::byte* const element = scores.data() + index * ElementBytes(scores.dtype());
  if (!kFloats.contains(scores.dtype())) return FormatNumericElement(scores.dtype(), element);
  double score = 0;
  ConvertElements(scores.dtype(), element, DType::kFloat64, &score, 1);
  return absl::StrFormat("%f", score);
}

}  // namespace

absl::StatusOr<Tensor> Classify(const Tensor& scores, bool batched, int64_t count,
                                const Tensor& labels, const Registry& registry,
                                const Environment& environment) {
  if (!(kIntegers | kFloats).contains(scores.dtype())) {
    return InvalidArgument("classification needs scores of %s, got %s",
                           (kIntegers | kFloats).ToString(), scores.dtype());
  }
  const int leading = batched && scores.rank() > 0 ? 1 : 0;
  Dims dims(scores.shape().dims().begin(), scores.shape().dims().begin() + leading);
  dims.push_back(scores.shape().Product(leading, scores.rank()));
  ASSIGN_OR_RETURN(const Kernel* top_k, registry.Find("TopK"));
  ASSIGN_OR_RETURN(const Tensors top, RunKernel(*top_k,
                                                {{{"x", scores.As({scores.dtype(), dims})}},
                                                 {{"k", std::min(count, dims.back())}}},
                                                environment));

  const auto for_each_text = [&](const auto& visit) {
    for (int64_t i = 0; i < top[0].num_elements(); ++i) {
      RETURN_IF_ERROR(environment.Checkpoint());
      const int32_t index = top[1].data<int32_t>()[i];
      std::string text = absl::StrFormat("%s:%d", ScoreText(top[0], i), index);
      if (labels.has_value() && index < labels.num_elements() &&
          !labels.data<StringElement>()[index].empty()) {
        text.append(":").append(labels.data<StringElement>()[index]);
      }
      visit(i, text);
    }
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(Tensor classes,
                   Tensor::Allocate({DType::kString, top[0].shape()}, environment.account));
  int64_t bytes = 0;
  RETURN_IF_ERROR(
      for_each_text([&](int64_t, const std::string& text) { bytes += std::ssize(text); }));
  ASSIGN_OR_RETURN(const BufferPtr characters, Buffer::Allocate(bytes, environment.account));
  char* next = characters->as<char>();
  RETURN_IF_ERROR(for_each_text([&](int64_t i, const std::string& text) {
    classes.mutable_data<StringElement>()[i] = {next, text.size()};
    next = std::ranges::copy(text, next).out;
  }));
  classes.buffer()->set_characters(characters);
  return classes;
}

}  // namespace tensord
