#include "kernels/core/scanner.h"

#include <algorithm>
#include <charconv>
#include <cstdint>

#include "absl/strings/ascii.h"

namespace tensord {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr std::string_view kEscapeLetters = "\"\\bfnrt/";
constexpr std::string_view kEscapedBytes = "\"\\\b\f\n\r\t/";

bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

bool EndsWord(char symbol) {
  return absl::ascii_isspace(symbol) || symbol == ',' || symbol == '[' || symbol == ']' ||
         symbol == ':' || symbol == '"' || symbol == '{';
}

void AppendUtf8(int code, std::string& text) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  const int trailing = 1 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
  text += static_cast<char>((0xFF80 >> trailing) | (code >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i)
    text += static_cast<char>(0x80 | ((code >> (6 * i)) & 63));
}

// The length of the UTF-8 character at the start of `text`, or 0 if it is malformed.
size_t CharacterLength(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  if (lead < 0x80) return 1;
  const size_t length = 2 + (lead >= 0xE0 ? 1 : 0) + (lead >= 0xF0 ? 1 : 0);
  if (text.size() < length) return 0;
  int code = lead & (0x7F >> length);
  for (size_t i = 1; i < length; ++i) code = (code << 6) | (text[i] & 63);
  if (code > 0x10FFFF || (code >= 0xD800 && code < 0xE000)) return 0;
  std::string shortest;
  AppendUtf8(code, shortest);
  return shortest == text.substr(0, length) ? length : 0;
}

}  // namespace

Scanner::Scanner(std::string_view text)
    : text_(text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text) {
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
  if (text_.starts_with("\xFF\xFE") || text_.starts_with("\xFE\xFF")) {
    return InvalidArgument("the text is UTF-16; save it as UTF-8");
  }
  const std::string_view before = text_.substr(0, position_);
  const std::string_view line = before.substr(before.rfind('\n') + 1);
  return InvalidArgument("line %d, column %d: %s", std::ranges::count(before, '\n') + 1,
                         line.size() - std::ranges::count_if(line, IsContinuation) + 1, cause);
}

absl::Status Scanner::Expected(std::string_view what) const {
  if (at_end()) return Error(absl::StrFormat("expected %s, but the text ends", what));
  const std::string_view word = Scanner(*this).TakeWord();
  return Error(
      absl::StrFormat("expected %s, but found %s", what,
                      At('"') ? "a string" : Quote(word.empty() ? rest().substr(0, 1) : word)));
}

bool IsUtf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const size_t length = CharacterLength(bytes);
    if (length == 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

std::string FormatString(std::string_view bytes) {
  std::string text = "\"";
  while (!bytes.empty()) {
    const auto first = static_cast<uint8_t>(bytes[0]);
    const size_t length = CharacterLength(bytes);
    if (const size_t escape = kEscapedBytes.find(bytes[0]);
        escape != std::string_view::npos && first != '/') {
      text += {'\\', kEscapeLetters[escape]};
    } else if (absl::ascii_iscntrl(first)) {
      absl::StrAppendFormat(&text, "\\u%04x", first);
    } else if (length == 0) {
      absl::StrAppendFormat(&text, "\\x%02x", first);
    } else {
      text += bytes.substr(0, length);
    }
    bytes.remove_prefix(std::max<size_t>(length, 1));
  }
  return text + '"';
}

}  // namespace tensord
