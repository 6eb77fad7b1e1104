#include "kernels/core/scanner.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "absl/strings/ascii.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"

namespace tensord {
namespace {

constexpr std::string_view kEscapeLetters = "\"\\bfnrt/";
constexpr std::string_view kEscapedBytes = "\"\\\b\f\n\r\t/";

bool EndsWord(char symbol) {
  return absl::ascii_isspace(symbol) || symbol == ',' || symbol == '[' || symbol == ']' ||
         symbol == ':' || symbol == '"' || symbol == '{';
}

}  // namespace

Scanner::Scanner(std::string_view text) : text_(SkipByteOrderMark(text).value_or(text)) {
  SkipSpace();
}

void Scanner::SkipSpace() {
  while (!at_end() && absl::ascii_isspace(text_[position_])) ++position_;
}

bool Scanner::Take(char symbol) {
  if (!At(symbol)) return false;
  ++position_;
  SkipSpace();
  return true;
}

std::string_view Scanner::TakeWord() {
  const size_t start = position_;
  while (!at_end() && !EndsWord(text_[position_])) ++position_;
  const std::string_view word = text_.substr(start, position_ - start);
  SkipSpace();
  return word;
}

absl::StatusOr<std::string> Scanner::TakeString() {
  const Scanner start = *this;
  std::string value;
  ++position_;
  while (!Take('"')) {
    if (at_end()) return start.Error("the text ends inside this string");
    if (!At('\\')) {
      value += text_[position_++];
    } else if (const Scanner escape = *this; !TakeEscape(value)) {
      return escape.Error("invalid escape in a string");
    }
  }
  return value;
}

// The number after `prefix`, or -1.
int Scanner::TakeHex(std::string_view prefix, size_t digits) {
  if (!rest().starts_with(prefix) || rest().size() < prefix.size() + digits) return -1;
  const char* first = rest().data() + prefix.size();
  uint16_t code = 0;
  if (std::from_chars(first, first + digits, code, 16).ptr != first + digits) return -1;
  position_ += prefix.size() + digits;
  return code;
}

bool Scanner::TakeEscape(std::string& value) {
  if (const int byte = TakeHex("\\x", 2); byte >= 0) {
    value += static_cast<char>(byte);
    return true;
  }
  if (int code = TakeHex("\\u", 4); code >= 0) {
    if (code >= 0xD800 && code < 0xE000) {
      const int low = TakeHex("\\u", 4);
      if (code >= 0xDC00 || low < 0xDC00 || low >= 0xE000) return false;
      code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
    }
    AppendUtf8(code, value);
    return true;
  }
  const size_t letter = rest().size() < 2 ? std::string_view::npos : kEscapeLetters.find(rest()[1]);
  if (letter == std::string_view::npos) return false;
  value += kEscapedBytes[letter];
  position_ += 2;
  return true;
}

absl::Status Scanner::Error(std::string_view cause) const {
  RETURN_IF_ERROR(SkipByteOrderMark(text_).status());
  const std::string_view before = text_.substr(0, position_);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  return InvalidArgument("line %d, column %d: %s", std::ranges::count(before, '\n') + 1,
                         CountCharacters(line) + 1, cause);
}

absl::Status Scanner::Expected(std::string_view what) const {
  if (at_end()) return Error(absl::StrFormat("expected %s, but the text ends", what));
  const std::string_view word = Scanner(*this).TakeWord();
  return Error(
      absl::StrFormat("expected %s, but found %s", what,
                      At('"') ? "a string" : Quote(word.empty() ? rest().substr(0, 1) : word)));
}

std::string FormatString(std::string_view bytes) {
  std::string text = "\"";
  while (!bytes.empty()) {
    const auto first = static_cast<uint8_t>(bytes[0]);
    const Utf8Character character = FirstCharacter(bytes);
    if (const size_t escape = kEscapedBytes.find(bytes[0]);
        escape != std::string_view::npos && first != '/') {
      text += {'\\', kEscapeLetters[escape]};
    } else if (!character.valid) {
      absl::StrAppendFormat(&text, "\\x%02x", first);
    } else if (!character.printable()) {
      absl::StrAppendFormat(&text, "\\u%04x", uint32_t{character.code});
    } else {
      text += bytes.substr(0, character.length);
    }
    bytes.remove_prefix(character.length);
  }
  return text + '"';
}

}  // namespace tensord
