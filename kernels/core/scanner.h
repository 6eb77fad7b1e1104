// The tokens of literal.h's notation.

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "kernels/core/status.h"

namespace tensord {

// Moves through a text, skipping a byte order mark and the white space between tokens. A copy
// remembers the position.
class Scanner {
 public:
  explicit Scanner(std::string_view text);

  bool at_end() const { return position_ == text_.size(); }
  std::string_view rest() const { return text_.substr(position_); }
  bool At(char symbol) const { return rest().starts_with(symbol); }

  // Moves past `symbol` if it is next.
  bool Take(char symbol);

  // Everything up to the next white space or punctuation. May be empty.
  std::string_view TakeWord();

  // A JSON string, in which \xNN also stands for a byte. Requires At('"').
  absl::StatusOr<std::string> TakeString();

  // INVALID_ARGUMENT: "line 1, column 5: `cause`".
  absl::Status Error(std::string_view cause) const;

  // An error that says what is here in place of `what`.
  absl::Status Expected(std::string_view what) const;

 private:
  void SkipSpace();
  bool TakeEscape(std::string& value);
  int TakeHex(std::string_view prefix, size_t digits);

  std::string_view text_;
  size_t position_ = 0;
};

// `bytes` as a string that Scanner::TakeString reads back. It is JSON if `bytes` is UTF-8.
std::string FormatString(std::string_view bytes);

}  // namespace tensord
