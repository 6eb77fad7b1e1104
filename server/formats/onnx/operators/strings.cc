// Operators on strings and on the words in them.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/core/status.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"
#include "re2/re2.h"
#include "server/engine/deferred.h"
#include "server/formats/onnx/expressions.h"
#include "server/formats/onnx/operators/families.h"
#include "server/formats/onnx/operators/text.h"

namespace tensord::onnx {
namespace {

Value Text(const Op& op, size_t input, int min_rank = 0, int max_rank = kMaxRank - 1) {
  const Value x = op.Ranked(input, min_rank, max_rank);
  op.Require(x.dtype() == DType::kString, "input %d must hold strings, but has %s", input,
             DTypeName(x.dtype()));
  return x;
}

std::shared_ptr<const RE2> Pattern(const Op& op, const std::string& text, bool longest = false) {
  RE2::Options options(RE2::Quiet);
  options.set_longest_match(longest);
  auto pattern = std::make_shared<const RE2>(text, options);
  op.Require(pattern->ok(), "the pattern %s is wrong: %s", Quote(text), Quote(pattern->error()));
  return pattern;
}

Value StringConcat(Op& op) {
  const Value a = Call("BroadcastTo", {Text(op, 0)}, {{"shape", op[1].dims()}});
  return Compute(
      "StringConcat", {a, Broadcast(Text(op, 1), a.dims())}, {DType::kString, a.dims()},
      [](const Environment& environment, std::span<Tensor> in) {
        return MakeStrings(environment, in[0].shape(), [&](int64_t i) {
          return std::string(in[0].data<StringElement>()[i]).append(in[1].data<StringElement>()[i]);
        });
      });
}

Value RegexFullMatch(Op& op) {
  const Value x = Text(op, 0);
  return Compute(
      "RegexFullMatch", {x}, {DType::kBool, x.dims()},
      [pattern = Pattern(op, op.String("pattern"))](
          const Environment& environment, std::span<Tensor> in) -> absl::StatusOr<Tensor> {
        ASSIGN_OR_RETURN(Tensor y,
                         Tensor::Allocate({DType::kBool, in[0].shape()}, environment.account));
        for (bool* next = y.mutable_data<bool>();
             const StringElement text : in[0].values<StringElement>()) {
          *next++ = RE2::FullMatch({text.data(), text.size()}, *pattern);
          RETURN_IF_ERROR(environment.Checkpoint());
        }
        return y;
      });
}

// Takes the next piece off the front of `rest`, which is none after the last. `taken` came before.
using Cutter = std::function<std::optional<std::string_view>(std::optional<std::string_view>& rest,
                                                             int64_t taken)>;

// Calls `use(string, position, piece)` for every piece.
absl::Status ForEachPiece(const Environment& environment, const Tensor& x, const Cutter& cut,
                          absl::FunctionRef<void(int64_t, int64_t, std::string_view)> use) {
  for (int64_t i = 0; i < x.num_elements(); ++i) {
    std::optional<std::string_view> rest = x.data<StringElement>()[i];
    for (int64_t taken = 0; rest;) {
      if (const auto piece = cut(rest, taken)) use(i, taken++, *piece);
      RETURN_IF_ERROR(environment.Checkpoint());
    }
  }
  return absl::OkStatus();
}

// The pieces of each string on a new last axis, with `fill` after them, and how many each has.
Values Pieces(Value x, Cutter cut, std::string fill) {
  const auto run = [cut = std::move(cut), fill = std::move(fill)](
                       const Environment& environment,
                       std::span<Tensor> in) -> absl::StatusOr<Tensors> {
    ASSIGN_OR_RETURN(Tensor counts,
                     Tensor::Allocate({DType::kInt64, in[0].shape()}, environment.account));
    std::ranges::fill(counts.mutable_values<int64_t>(), 0);
    int64_t most = 0;
    RETURN_IF_ERROR(
        ForEachPiece(environment, in[0], cut, [&](int64_t i, int64_t, std::string_view) {
          most = std::max(most, ++counts.mutable_data<int64_t>()[i]);
        }));
    Dims dims(in[0].spec().dims().begin(), in[0].spec().dims().end());
    dims.push_back(most);
    ASSIGN_OR_RETURN(Tensor pieces, Tensor::Allocate({DType::kString, dims}, environment.account));
    std::ranges::fill(pieces.mutable_values<StringElement>(), fill);
    RETURN_IF_ERROR(ForEachPiece(
        environment, in[0], cut, [&](int64_t i, int64_t position, std::string_view piece) {
          pieces.mutable_data<StringElement>()[i * most + position] = piece;
        }));
    RETURN_IF_ERROR(pieces.OwnStrings(environment.account));
    return Tensors{std::move(pieces), std::move(counts)};
  };
  return CallProcedure(x.builder(), "split", run, {x},
                       {SymbolicSpec{DType::kString, Join({x.dims(), {Size::Unknown()}})},
                        SymbolicSpec{DType::kInt64, x.dims()}});
}

Values StringSplit(Op& op) {
  const Cutter cut = [delimiter = op.String("delimiter"), most = op.Int("maxsplit", -1)](
                         std::optional<std::string_view>& rest,
                         int64_t taken) -> std::optional<std::string_view> {
    std::string_view text = *std::exchange(rest, std::nullopt);
    if (delimiter.empty()) text = ToStd(absl::StripLeadingAsciiWhitespace(ToAbsl(text)));
    if (delimiter.empty() && text.empty()) return std::nullopt;
    const size_t end = delimiter.empty() ? text.find_first_of(" \t\n\v\f\r") : text.find(delimiter);
    if (taken == most || end == std::string_view::npos) return text;
    rest = text.substr(end + delimiter.size());
    return text.substr(0, end);
  };
  return Pieces(Text(op, 0), cut, "");
}

// Tokens are the matches of tokenexp, or else what lies between the separators.
Value Tokenizer(Op& op) {
  op.Require(!op.Flag("mark"), "mark is not supported");
  const bool matches = op.Has("tokenexp");
  const std::string expression =
      matches ? op.String("tokenexp")
              : absl::StrCat("(?:", absl::StrJoin(op.Strings("separators"), ")|(?:"), ")");
  const bool by_character = expression == "(?:)";
  const Cutter cut = [pattern = Pattern(op, by_character ? "(?s:.)" : expression, true),
                      matches = matches || by_character, least = op.Count("mincharnum", 1)](
                         std::optional<std::string_view>& rest,
                         int64_t) -> std::optional<std::string_view> {
    const std::string_view text = *std::exchange(rest, std::nullopt);
    re2::StringPiece found;
    std::string_view token = matches ? "" : text;
    if (!text.empty() &&
        pattern->Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, &found, 1)) {
      const size_t start = found.data() - text.data();
      token = matches ? text.substr(start, found.size()) : text.substr(0, start);
      rest = text.substr(std::max<size_t>(start + found.size(), 1));
    }
    return CountCharacters(token) >= least ? std::optional(token) : std::nullopt;
  };
  return Pieces(Text(op, 0), cut, op.String("pad_value"))[0];
}

Value WithCase(Value x, bool upper) {
  return Compute("case", {x}, {DType::kString, x.dims()},
                 [upper](const Environment& environment, std::span<Tensor> in) {
                   return MakeStrings(environment, in[0].shape(), [&](int64_t i) {
                     return ChangeCase(in[0].data<StringElement>()[i], upper);
                   });
                 });
}

Value StringNormalizer(Op& op) {
  Value words = AsVector(Text(op, 0, 1, 2));
  if (std::vector<std::string> stops = op.Strings("stopwords"); !stops.empty()) {
    const bool exact = op.Flag("is_case_sensitive");
    const Value keys = op.builder().Constant(
        MakeStrings(op.builder().environment(), {std::ssize(stops)},
                    [&](int64_t i) { return exact ? stops[i] : ChangeCase(stops[i], false); }));
    const Value is_kept = Equal(Lookup(op, keys, exact ? words : WithCase(words, false)),
                                Integer(op.builder(), keys.dim(0)));
    words = Gather(words, AsVector(Call("Where", {is_kept})), 0);
    words = PadAxis(words, 0, 0, Max(1 - words.dim(0), 0));
  }
  const std::string_view action = op.Choice("case_change_action", {"NONE", "LOWER", "UPPER"});
  if (action != "NONE") words = WithCase(words, action == "UPPER");
  return op[0].rank() == 2 ? Unsqueeze(words, 0) : words;
}

// Counts the n-grams of rows of words, each of which is its place in the pool.
class NgramCounter {
 public:
  NgramCounter(const Op& op, std::span<const int64_t> pool)
      : shortest_(op.Count("min_gram_length")),
        longest_(op.Count("max_gram_length")),
        skips_(op.Int("max_skip_count")) {
    Dims starts = op.Ints("ngram_counts");
    const Dims columns = op.Ints("ngram_indexes");
    starts.push_back(std::ssize(pool));
    op.Require(std::ranges::is_sorted(starts) && starts[0] >= 0,
               "ngram_counts must ascend within the pool");
    const auto* column = columns.begin();
    for (int64_t length = 1; length < std::ssize(starts) && op.ok(); ++length) {
      for (int64_t i = starts[length - 1]; i + length <= starts[length]; i += length) {
        if (!op.Require(column != columns.end() && *column >= 0 &&
                            *column <= std::numeric_limits<int32_t>::max(),
                        "ngram_indexes must have a column for each n-gram"))
          return;
        Step* last = nullptr;
        for (const int64_t word : pool.subspan(i, length)) {
          const std::pair<int64_t, int64_t> key = {last == nullptr ? 0 : last->id, word};
          last = &steps_.try_emplace(key, Step{std::ssize(steps_) + 1}).first->second;
        }
        last->column = *column++;
        width_ = std::max(width_, last->column + 1);
      }
    }
  }

  int64_t width() const { return width_; }

  absl::StatusOr<Tensor> Count(const Environment& environment, const Tensor& words) const {
    ASSIGN_OR_RETURN(Tensor counts, Tensor::Allocate({DType::kFloat32, {words.dim(0), width_}},
                                                     environment.account));
    std::ranges::fill(counts.mutable_values<float>(), 0);
    const int64_t length = words.dim(1);
    for (int64_t first = 0; first < words.num_elements(); ++first) {
      const auto rest = words.values<int64_t>().subspan(first, length - first % length);
      for (int64_t skip = 0; skip <= skips_ && skip < std::ssize(rest); ++skip) {
        CountFrom(rest, skip, counts.mutable_data<float>() + first / length * width_);
        RETURN_IF_ERROR(environment.Checkpoint());
      }
    }
    return counts;
  }

 private:
  // A node of a trie.
  struct Step {
    int64_t id;
    int64_t column = -1;
  };

  void CountFrom(std::span<const int64_t> words, int64_t skip, float* counts) const {
    for (int64_t id = 0, length = 1;
         length <= longest_ && (length - 1) * (skip + 1) < std::ssize(words); ++length) {
      const auto found = steps_.find(std::pair(id, words[(length - 1) * (skip + 1)]));
      if (found == steps_.end()) return;
      id = found->second.id;
      if (found->second.column >= 0 && length >= shortest_ && (length > 1 || skip == 0))
        ++counts[found->second.column];
    }
  }

  int64_t shortest_;
  int64_t longest_;
  int64_t skips_;
  int64_t width_ = 0;
  absl::flat_hash_map<std::pair<int64_t, int64_t>, Step> steps_;
};

Value TfIdfVectorizer(Op& op) {
  const Value x = op.Ranked(0, 1, 2);
  const Value pool = op.Constant(x.dtype() == DType::kString ? "pool_strings" : "pool_int64s");
  const Value words = Lookup(op, pool, Flatten(x, -1));
  if (!op.ok()) return {};
  // The same lookup gives the pool's own words their places.
  Tensor keys = *pool.constant();
  const absl::StatusOr<Tensors> own =
      words.producer()->control->Run(op.builder().environment(), {&keys, 1});
  if (!own.ok()) return op.builder().Fail(own.status());
  const auto counter = std::make_shared<const NgramCounter>(op, (*own)[0].values<int64_t>());
  Value y = Compute("TfIdfVectorizer", {words}, {DType::kFloat32, {words.dim(0), counter->width()}},
                    [counter](const Environment& environment, std::span<Tensor> in) {
                      return counter->Count(environment, in[0]);
                    });
  const std::string_view mode = op.Choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = Minimum(y, 1.0);
  if (mode != "TF") y = Times(y, op.Constant("weights"));
  return x.rank() == 1 ? AsVector(y) : y;
}

}  // namespace

std::vector<Operator> StringOperators() {
  return {
      {"StringConcat", StringConcat},         {"StringSplit", StringSplit},
      {"StringNormalizer", StringNormalizer}, {"RegexFullMatch", RegexFullMatch},
      {"TfIdfVectorizer", TfIdfVectorizer},   {"Tokenizer", Tokenizer, 1, kMicrosoft},
  };
}

}  // namespace tensord::onnx
