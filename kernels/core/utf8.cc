#include "kernels/core/utf8.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "absl/strings/escaping.h"

namespace tensord {
namespace {

// The first code that takes 1, 2, 3 and 4 bytes.
constexpr std::array<char32_t, 4> kFirstOfLength = {0, 0x80, 0x800, 0x10000};

constexpr auto kUnprintable = std::to_array<std::pair<char32_t, char32_t>>({
    {0x00, 0x1F},      // Controls.
    {0x7F, 0x9F},      // More controls.
    {0x200B, 0x200B},  // The space of no width.
    {0x2028, 0x202E},  // Line separators, and changes of direction.
    {0x2066, 0x2069},  // More changes of direction.
    {0xFEFF, 0xFEFF},  // The byte-order mark.
});

}  // namespace

bool Utf8Character::printable() const {
  return valid && std::ranges::none_of(kUnprintable, [this](const auto& range) {
           return code >= range.first && code <= range.second;
         });
}

Utf8Character FirstCharacter(std::string_view text) {
  constexpr Utf8Character kInvalid = {0xFFFD, 1, false};
  const auto lead = static_cast<uint8_t>(text[0]);
  const size_t length = std::countl_one(lead);
  if (length == 0) return {lead, 1, true};
  if (length == 1 || length > std::min(kFirstOfLength.size(), text.size())) return kInvalid;
  char32_t code = lead & (0x7F >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (StartsCharacter(byte)) return kInvalid;
    code = code << 6 | (byte & 0x3F);
  }
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (surrogate || code < kFirstOfLength[length - 1] || code > 0x10FFFF) return kInvalid;
  return {code, length, true};
}

void AppendUtf8(char32_t code, std::string& text) {
  auto trailing = std::ranges::upper_bound(kFirstOfLength, code) - kFirstOfLength.begin() - 1;
  text += static_cast<char>(trailing == 0 ? code : 0xFF80 >> trailing | code >> (6 * trailing));
  while (trailing-- > 0) text += static_cast<char>(0x80 | (code >> (6 * trailing) & 0x3F));
}

int64_t CountCharacters(std::string_view text) {
  return std::ranges::count_if(text, StartsCharacter);
}

std::string_view Truncate(std::string_view text, size_t max_bytes) {
  size_t end = 0;
  while (end < text.size()) {
    const size_t next = end + FirstCharacter(text.substr(end)).length;
    if (next > max_bytes) break;
    end = next;
  }
  return text.substr(0, end);
}

bool IsUtf8(std::string_view bytes) {
  while (!bytes.empty()) {
    const Utf8Character character = FirstCharacter(bytes);
    if (!character.valid) return false;
    bytes.remove_prefix(character.length);
  }
  return true;
}

std::string EscapeUnprintable(std::string_view text) {
  std::string escaped;
  while (!text.empty()) {
    const Utf8Character character = FirstCharacter(text);
    const std::string_view bytes = text.substr(0, character.length);
    if (character.printable()) {
      escaped += bytes;
    } else {
      escaped += absl::CHexEscape(ToAbsl(bytes));
    }
    text.remove_prefix(character.length);
  }
  return escaped;
}

absl::StatusOr<std::string_view> SkipByteOrderMark(std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBB\xBF";
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    return InvalidArgument("the text is UTF-16; save it as UTF-8");
  }
  return text.starts_with(kMark) ? text.substr(kMark.size()) : text;
}

}  // namespace tensord
