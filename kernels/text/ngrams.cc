// StringNGrams. The n-grams are counted, then measured, and only then written, so that a call that
// asks for too much is refused before the work is done.

#include <algorithm>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/index/indices.h"
#include "kernels/text/family.h"

namespace tensord::text {
namespace {

using index::Indices;

constexpr int64_t kMaxWidth = std::numeric_limits<int32_t>::max();
constexpr int64_t kMaxWidths = 1024;
constexpr Nanoseconds kCostPerPiece = 5;

struct Options {
  std::string separator;
  std::string left_pad;
  std::string right_pad;
  Dims widths;
  int64_t pad_width;  // At most; negative for no limit.
  bool preserve_short;
};

// The n-grams of one width in one row of `length` tokens, which has `pads` pads at each end.
struct Series {
  int64_t count() const { return std::max<int64_t>(0, length + 2 * pads - width + 1); }

  int64_t length;
  int64_t width;
  int64_t pads;
};

// Pads, then the tokens from `begin` up to `end`, then pads.
struct NGram {
  int64_t left_pads;
  int64_t begin;
  int64_t end;
  int64_t right_pads;
};

class NGramMaker {
 public:
  NGramMaker(const RunContext& context, const Options& options,
             std::span<const StringElement> tokens, Indices splits)
      : context_(context), options_(options), tokens_(tokens), splits_(splits) {}

  // Writes the splits of the n-grams, and returns how many n-grams there are.
  absl::StatusOr<int64_t> Count(Tensor& splits) const {
    const index::IndexWriter writer(splits);
    int64_t total = 0;
    if (!splits_.empty()) writer.Set(0, 0);
    RETURN_IF_ERROR(ForEachRow([&](int64_t row) {
      RETURN_IF_ERROR(ForEachSeries(row, [&](const Series& series) {
        total = SaturatingAdd(total, series.count());
        return absl::OkStatus();
      }));
      writer.Set(row + 1, total);
      return absl::OkStatus();
    }));
    RETURN_IF_ERROR(index::CheckFits("the number of n-grams", total, splits.dtype()));
    return total;
  }

  // The bytes of all n-grams. Saturates.
  absl::StatusOr<int64_t> Measure() const {
    ASSIGN_OR_RETURN(Tensor scratch,
                     context_.Temporary({DType::kInt64, {std::ssize(tokens_) + 1}}));
    auto* bytes_before = scratch.mutable_data<int64_t>();
    bytes_before[0] = 0;
    RETURN_IF_ERROR(context_.SerialFor(std::ssize(tokens_), 1, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        bytes_before[i + 1] = bytes_before[i] + std::ssize(tokens_[i]);
      }
    }));
    int64_t total = 0;
    RETURN_IF_ERROR(ForEachNGram([&](const NGram& gram) {
      const auto add = [&](int64_t count, const std::string& text) {
        total = SaturatingAdd(total, SaturatingMul(count, std::ssize(text)));
      };
      add(gram.left_pads, options_.left_pad);
      add(gram.right_pads, options_.right_pad);
      add(gram.left_pads + gram.end - gram.begin + gram.right_pads - 1, options_.separator);
      total = SaturatingAdd(total, bytes_before[gram.end] - bytes_before[gram.begin]);
      return absl::OkStatus();
    }));
    return total;
  }

  // `characters` has room for what Measure gave.
  absl::Status Write(char* characters, StringElement* grams) const {
    int64_t work = 0;
    return ForEachNGram([&](const NGram& gram) {
      constexpr int64_t kWorkPerCheckpoint = 16 << 10;
      const char* start = characters;
      const int64_t last_token = gram.end - gram.begin + gram.left_pads;
      for (int64_t i = 0; i < last_token + gram.right_pads; ++i) {
        const std::string_view piece = i < gram.left_pads ? options_.left_pad
                                       : i < last_token   ? tokens_[gram.begin + i - gram.left_pads]
                                                          : options_.right_pad;
        if (i > 0) characters = std::ranges::copy(options_.separator, characters).out;
        characters = std::ranges::copy(piece, characters).out;
        work += 1 + std::ssize(piece) + std::ssize(options_.separator);
        if (work > kWorkPerCheckpoint) {
          work = 0;
          RETURN_IF_ERROR(context_.Checkpoint());
        }
      }
      *grams++ = StringElement(start, characters - start);
      return absl::OkStatus();
    });
  }

 private:
  template <class Visitor>
  absl::Status ForEachRow(Visitor visit) const {
    const Nanoseconds cost = kCostPerPiece * static_cast<double>(options_.widths.size() + 1);
    return context_.SerialFor(std::max<int64_t>(0, std::ssize(splits_) - 1), cost,
                              [&](int64_t begin, int64_t end) {
                                for (int64_t row = begin; row < end; ++row)
                                  RETURN_IF_ERROR(visit(row));
                                return absl::OkStatus();
                              });
  }

  template <class Visitor>
  absl::Status ForEachSeries(int64_t row, Visitor visit) const {
    // As in TensorFlow, an empty row has n-grams of pads only if some other row has tokens.
    if (tokens_.empty()) return absl::OkStatus();
    const int64_t length = splits_[row + 1] - splits_[row];
    bool any = false;
    for (int64_t width : options_.widths) {
      const int64_t pads =
          options_.pad_width < 0 ? width - 1 : std::min(options_.pad_width, width - 1);
      const Series series = {length, width, pads};
      any = any || series.count() > 0;
      RETURN_IF_ERROR(visit(series));
    }
    if (any || !options_.preserve_short || length == 0) return absl::OkStatus();
    const int64_t pads = std::max<int64_t>(options_.pad_width, 0);
    return visit(Series{length, length + 2 * pads, pads});
  }

  template <class Visitor>
  absl::Status ForEachNGram(Visitor visit) const {
    return ForEachRow([&](int64_t row) {
      return ForEachSeries(row, [&](const Series& series) {
        for (int64_t i = 0; i < series.count(); ++i) {
          if (i % 256 == 255) RETURN_IF_ERROR(context_.Checkpoint());
          const int64_t first = i - series.pads;  // Counted from the row's first token.
          const int64_t end = first + series.width;
          RETURN_IF_ERROR(visit(NGram{.left_pads = std::max<int64_t>(-first, 0),
                                      .begin = splits_[row] + std::max<int64_t>(first, 0),
                                      .end = splits_[row] + std::min(end, series.length),
                                      .right_pads = std::max<int64_t>(end - series.length, 0)}));
        }
        return absl::OkStatus();
      });
    });
  }

  const RunContext& context_;
  const Options& options_;
  std::span<const StringElement> tokens_;
  Indices splits_;
};

absl::Status Run(RunContext& context, const Options& options) {
  const std::span<const StringElement> tokens = context.input(0).values<StringElement>();
  ASSIGN_OR_RETURN(const Tensor given, index::AsInt64(context, context.input(1)));
  const Indices splits = given.values<int64_t>();
  if (!splits.empty() || !tokens.empty()) {
    RETURN_IF_ERROR(index::CheckSplits(context, "dataSplits", splits, std::ssize(tokens)));
    if (splits.front() != 0 || splits.back() != std::ssize(tokens)) {
      return InvalidArgument("dataSplits must run from 0 to the length of data, %d, got %d to %d",
                             tokens.size(), splits.front(), splits.back());
    }
  }

  const NGramMaker maker(context, options, tokens, splits);
  RETURN_IF_ERROR(context.AllocateOutput(1, given.shape()));
  ASSIGN_OR_RETURN(const int64_t count, maker.Count(context.output(1)));
  RETURN_IF_ERROR(context.AllocateOutput(0, {count}));
  ASSIGN_OR_RETURN(const int64_t bytes, maker.Measure());
  ASSIGN_OR_RETURN(char* characters, context.Characters(bytes));
  return maker.Write(characters, context.output(0).mutable_data<StringElement>());
}

absl::StatusOr<Plan> PlanNGrams(const CallSpec& call) {
  const TensorSpec& data = call.input(0);
  const TensorSpec& splits = call.input(1);
  RETURN_IF_ERROR(CheckRank("data", data, 1));
  RETURN_IF_ERROR(CheckRank("dataSplits", splits, 1));
  const Attrs& attrs = call.attrs();
  Options options = {.separator = attrs.String("separator"),
                     .left_pad = attrs.String("leftPad"),
                     .right_pad = attrs.String("rightPad"),
                     .widths = attrs.Ints("nGramWidths"),
                     .pad_width = attrs.Int("padWidth"),
                     .preserve_short = attrs.Bool("preserveShortSequences")};
  if (std::ssize(options.widths) > kMaxWidths) {
    return InvalidArgument("nGramWidths may have at most %d entries, got %d", kMaxWidths,
                           options.widths.size());
  }
  double pieces = 0;
  for (int64_t width : options.widths) {
    const double pads = options.pad_width == 0 ? 0 : static_cast<double>(width);
    pieces += static_cast<double>(width) *
              (static_cast<double>(data.dim(0)) + pads * static_cast<double>(splits.dim(0)));
  }
  return Plan{
      .outputs = {{DType::kString}, {splits.dtype}},
      .cost = 2 * kCostPerPiece * pieces,
      .run = [options = std::move(options)](RunContext& context) { return Run(context, options); }};
}

}  // namespace

void AddStringNGrams(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "StringNGrams",
      .doc = "Joins each run of neighbouring tokens in each row of a ragged tensor. Gives a ragged "
             "tensor with a row of n-grams for each.",
      .inputs = {{.name = "data", .dtypes = kStrings, .values_matter = ValuesMatter::kAlways},
                 index::TypedIndexInput("dataSplits")},
      .outputs = {{"nGrams"}, {"nGramsSplits"}},
      .attrs =
          {{"separator", AttrType::kString, "", "What goes between two tokens."},
           {"nGramWidths", AttrType::kInts, std::nullopt, "The lengths of the runs.", 1, kMaxWidth},
           {"leftPad", AttrType::kString, "", "The token that pads the start of a row."},
           {"rightPad", AttrType::kString, "", "The token that pads the end of a row."},
           {.name = "padWidth",
            .type = AttrType::kInt,
            .default_value = 0,
            .doc = "The pads at each end: at most one fewer than the width, and that if negative.",
            .max = kMaxWidth},
           {"preserveShortSequences", AttrType::kBool, false,
            "Whether a row that is too short for any n-gram gives one of all its tokens."}},
      .data_dependent_shape = true,
      .example = R"(data=["a","b","c"] dataSplits=int32:[0,3] separator="-" nGramWidths=[2])",
      .plan = PlanNGrams,
  });
}

}  // namespace tensord::text
