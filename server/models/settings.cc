#include "server/models/settings.h"

#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"

namespace tensord {
namespace {

std::string_view Bare(absl::string_view word) {
  word = absl::StripAsciiWhitespace(word);
  const bool is_quoted =
      word.size() > 1 && word.front() == word.back() && (word[0] == '"' || word[0] == '\'');
  return ToStd(is_quoted ? word.substr(1, word.size() - 2) : word);
}

}  // namespace

absl::Status ApplySettings(std::string_view text, CompileOptions& options) {
  ASSIGN_OR_RETURN(text, SkipByteOrderMark(text));
  int number = 0;
  for (absl::string_view line : absl::StrSplit(ToAbsl(text), '\n')) {
    ++number;
    line = line.substr(0, line.find('#'));
    if (Bare(line).empty()) continue;
    const std::pair<absl::string_view, absl::string_view> sides =
        absl::StrSplit(line, absl::MaxSplits('=', 1));
    const std::string_view value = Bare(sides.second);
    if (Bare(sides.first) != "precision" || (value != "float32" && value != "bfloat16")) {
      return InvalidArgument(
          "line %d must be \"precision = float32\" or \"precision = bfloat16\", got %s", number,
          Quote(Bare(line)));
    }
    options.bfloat16 = value == "bfloat16";
  }
  return absl::OkStatus();
}

}  // namespace tensord
