#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/index/indices.h"
#include "kernels/text/family.h"
#include "kernels/text/string_length.h"

namespace tensord::text {
namespace {

Nanoseconds CostPerString(double length) { return 10 + 2 * length; }

class Splitter {
 public:
  Splitter(const RunContext& context, bool skip_empty)
      : context_(context), skip_empty_(skip_empty) {}

  absl::Status SetDelimiters(std::string_view delimiters) {
    every_byte_ = delimiters.empty();
    return context_.SerialFor(std::ssize(delimiters), 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) delimits_[static_cast<uint8_t>(delimiters[i])] = true;
    });
  }

  template <class Visitor>
  absl::Status ForEachToken(std::string_view text, Visitor visit) const {
    constexpr size_t kBytesPerCheckpoint = 64 << 10;
    size_t start = 0;
    const auto end_token = [&](size_t end) {
      if (end > start || !skip_empty_) visit(std::string_view(text.data() + start, end - start));
      start = end + 1;
    };
    for (size_t i = 0; i < text.size();) {
      if (i > 0) RETURN_IF_ERROR(context_.Checkpoint());
      for (const size_t end = std::min(text.size(), i + kBytesPerCheckpoint); i < end; ++i) {
        if (every_byte_) {
          visit(std::string_view(text.data() + i, 1));
        } else if (delimits_[static_cast<uint8_t>(text[i])]) {
          end_token(i);
        }
      }
    }
    if (!text.empty() && !every_byte_) end_token(text.size());
    return absl::OkStatus();
  }

 private:
  const RunContext& context_;
  bool skip_empty_;
  bool every_byte_ = false;
  std::array<bool, 256> delimits_ = {};
};

absl::Status Run(RunContext& context, bool skip_empty) {
  const std::span<const StringElement> strings = context.input(0).values<StringElement>();
  const int64_t rows = std::ssize(strings);
  const Nanoseconds cost = CostPerString(MeanLength(context.input(0)));
  Splitter splitter(context, skip_empty);
  RETURN_IF_ERROR(splitter.SetDelimiters(context.input(1).data<StringElement>()[0]));

  // First each row's number of tokens, and then where its first token goes.
  ASSIGN_OR_RETURN(Tensor scratch, context.Temporary({DType::kInt64, {rows}}));
  auto* starts = scratch.mutable_data<int64_t>();
  RETURN_IF_ERROR(context.ParallelFor(rows, cost, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      int64_t count = 0;
      RETURN_IF_ERROR(splitter.ForEachToken(strings[row], [&](std::string_view) { ++count; }));
      starts[row] = count;
    }
    return absl::OkStatus();
  }));
  int64_t total = 0;
  int64_t longest = 0;
  RETURN_IF_ERROR(context.SerialFor(rows, index::kCostPerIndex, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      longest = std::max(longest, starts[row]);
      total += std::exchange(starts[row], total);
    }
  }));
  RETURN_IF_ERROR(index::CheckFits("the number of tokens in a string", longest, DType::kInt32));

  RETURN_IF_ERROR(context.AllocateOutput(0, {total, 2}));
  RETURN_IF_ERROR(context.AllocateOutput(1, {total}));
  RETURN_IF_ERROR(context.AllocateOutput(2, {2}));
  auto* indices = context.output(0).mutable_data<int32_t>();
  auto* tokens = context.output(1).mutable_data<StringElement>();
  auto* shape = context.output(2).mutable_data<int32_t>();
  shape[0] = static_cast<int32_t>(rows);
  shape[1] = static_cast<int32_t>(longest);
  return context.ParallelFor(rows, cost, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      int64_t next = starts[row];
      RETURN_IF_ERROR(splitter.ForEachToken(strings[row], [&](std::string_view token) {
        indices[2 * next] = static_cast<int32_t>(row);
        indices[2 * next + 1] = static_cast<int32_t>(next - starts[row]);
        tokens[next++] = token;
      }));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<Plan> PlanSplit(const CallSpec& call) {
  const TensorSpec& input = call.input(0);
  RETURN_IF_ERROR(CheckRank("input", input, 1));
  RETURN_IF_ERROR(CheckRank("delimiter", call.input(1), 0));
  RETURN_IF_ERROR(index::CheckFits("the length of input", input.dim(0), DType::kInt32));
  return Plan{.outputs = {{DType::kInt32}, {DType::kString}, {DType::kInt32}},
              .cost = 2 * CostPerString(kTypicalLength) * static_cast<double>(input.dim(0)),
              .run = [skip_empty = call.attrs().Bool("skipEmpty")](RunContext& context) {
                return Run(context, skip_empty);
              }};
}

}  // namespace

void AddStringSplit(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "StringSplit",
      .doc =
          "Splits each string at every byte that is in delimiter, or into single bytes if that is "
          "empty. Gives a sparse tensor with a row of tokens for each string.",
      .inputs = {{.name = "input", .dtypes = kStrings, .values_matter = ValuesMatter::kAlways},
                 {.name = "delimiter", .dtypes = kStrings, .values_matter = ValuesMatter::kAlways}},
      .outputs = {{"indices"}, {"values"}, {"shape"}},
      .attrs = {{"skipEmpty", AttrType::kBool, true, "Whether empty tokens are left out."}},
      .data_dependent_shape = true,
      .example = R"(input=["a,b","c"] delimiter=",")",
      .plan = PlanSplit,
  });
}

}  // namespace tensord::text
