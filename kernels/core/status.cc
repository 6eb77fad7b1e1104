#include "kernels/core/status.h"

#include <array>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "kernels/core/utf8.h"

namespace tensord {

absl::Status WithContext(const absl::Status& status, std::string_view context) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(ToAbsl(context), ": ", status.message())};
}

absl::Status About(const absl::Status& status, std::string_view what, std::string_view name) {
  return status.ok() ? status : WithContext(status, absl::StrFormat("%s %s", what, Quote(name)));
}

std::string Quote(std::string_view text) {
  constexpr size_t kMaxBytes = 120;
  const std::string escaped = absl::StrReplaceAll(ToAbsl(Truncate(text, kMaxBytes)),
                                                  {{R"(\)", R"(\\)"}, {R"(")", R"(\")"}});
  return absl::StrCat("\"", EscapeUnprintable(escaped), text.size() > kMaxBytes ? "\"..." : "\"");
}

std::string FormatBytes(int64_t bytes) {
  constexpr std::array kUnits = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto amount = static_cast<double>(bytes);
  size_t unit = 0;
  for (; amount >= 1024; ++unit) amount /= 1024;
  return absl::StrFormat("%.4g %s", amount, kUnits[unit]);
}

}  // namespace tensord
