#include "kernels/core/spelling.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "kernels/core/status.h"

namespace tensord {
namespace {

constexpr size_t kMaxComparedLength = 64;
constexpr size_t kMaxCompared = 2000;
constexpr size_t kMaxListed = 16;

// Insertions, deletions, substitutions and swaps of neighbours; case does not count.
size_t EditDistance(std::string_view first, std::string_view second) {
  const std::string a = absl::AsciiStrToLower(ToAbsl(first));
  const std::string b = absl::AsciiStrToLower(ToAbsl(second));
  std::vector<size_t> two_back(b.size() + 1);
  std::vector<size_t> previous(b.size() + 1);
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (size_t i = 1; i <= a.size(); ++i) {
    two_back.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t substitution = previous[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1);
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, substitution});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_back[j - 2] + 1);
      }
    }
  }
  return row.back();
}

// Empty if none is near.
std::string_view Nearest(std::string_view name, std::span<const std::string_view> known) {
  if (name.size() > kMaxComparedLength) return {};
  std::string_view nearest;
  size_t bound = 1 + (name.size() + 1) / 3;
  for (std::string_view candidate : known.first(std::min(known.size(), kMaxCompared))) {
    if (candidate.size() > kMaxComparedLength) continue;
    if (const size_t distance = EditDistance(name, candidate); distance < bound) {
      bound = distance;
      nearest = candidate;
    }
  }
  return nearest;
}

}  // namespace

std::string UnknownName(std::string_view what, std::string_view name,
                        std::span<const std::string_view> known) {
  std::string message = absl::StrFormat("unknown %s %s", what, Quote(name));
  if (const std::string_view nearest = Nearest(name, known); !nearest.empty()) {
    absl::StrAppendFormat(&message, "; did you mean %s?", Quote(nearest));
  } else if (known.empty()) {
    message += "; there are none";
  } else if (known.size() <= kMaxListed) {
    std::vector<std::string> quoted(known.size());
    std::ranges::transform(known, quoted.begin(), Quote);
    message += "; expected " +
               JoinAlternatives(std::vector<std::string_view>(quoted.begin(), quoted.end()));
  }
  return message;
}

std::string JoinAlternatives(std::span<const std::string_view> names) {
  std::string text;
  for (size_t i = 0; i < names.size(); ++i) {
    if (i > 0) text += i + 1 == names.size() ? " or " : ", ";
    text += names[i];
  }
  return text;
}

}  // namespace tensord
