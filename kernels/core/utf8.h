// Text from people and their files, which should be UTF-8 and may be any bytes.

#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "kernels/core/status.h"

namespace tensord {

struct Utf8Character {
  char32_t code;  // U+FFFD if it is not valid.
  size_t length;  // 1 if it is not valid.
  bool valid;

  // False for what could forge a line, drive a terminal, or hide or reorder the text around it.
  bool printable() const;
};

// Requires that `text` is not empty.
Utf8Character FirstCharacter(std::string_view text);

bool IsUtf8(std::string_view bytes);

void AppendUtf8(char32_t code, std::string& text);

inline bool StartsCharacter(char byte) { return (byte & 0xC0) != 0x80; }
int64_t CountCharacters(std::string_view text);

// The longest start of `text` that has at most `max_bytes`, and ends between two characters.
std::string_view Truncate(std::string_view text, size_t max_bytes);

// Valid UTF-8 on one line: the bytes of what is not printable become \n, \x1b and their like.
std::string EscapeUnprintable(std::string_view text);

// A file's text without its byte-order mark. Fails if the mark is that of UTF-16.
absl::StatusOr<std::string_view> SkipByteOrderMark(std::string_view text);

}  // namespace tensord
