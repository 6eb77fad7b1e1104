// Makes and passes on errors. Shapes, specs and dtypes print with "%s".

#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

namespace tensord {

template <class... Args>
absl::Status InvalidArgument(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::InvalidArgumentError(absl::StrFormat(format, args...));
}

template <class... Args>
absl::Status NotFound(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::NotFoundError(absl::StrFormat(format, args...));
}

// For work that can never fit.
template <class... Args>
absl::Status ResourceExhausted(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::ResourceExhaustedError(absl::StrFormat(format, args...));
}

// For work that may fit later.
template <class... Args>
absl::Status Unavailable(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return absl::UnavailableError(absl::StrFormat(format, args...));
}

// `status` with "context: " before its message. OK stays OK.
absl::Status WithContext(const absl::Status& status, std::string_view context);

// `status` with `input "x": ` before its message, where `what` is "input". OK stays OK.
absl::Status About(const absl::Status& status, std::string_view what, std::string_view name);

// A caller's text, fit for a message: in double quotes, printable, and cut if it is long.
std::string Quote(std::string_view text);

// "512 B", "1.5 GiB".
std::string FormatBytes(int64_t bytes);

// Debian 12's absl::string_view is a type of its own.
inline absl::string_view ToAbsl(std::string_view text) { return {text.data(), text.size()}; }
inline std::string_view ToStd(absl::string_view text) { return {text.data(), text.size()}; }

}  // namespace tensord
