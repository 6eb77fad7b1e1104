#pragma once

#include "kernels/core/status.h"

namespace tensord::cli {

// Marks a failure as one of the command line or of a local file. OK stays OK.
absl::Status AsUsageError(absl::Status status);

template <class T>
absl::StatusOr<T> AsUsageError(absl::StatusOr<T> result) {
  return result.ok() ? std::move(result) : absl::StatusOr<T>(AsUsageError(result.status()));
}

template <class... Args>
absl::Status UsageError(const absl::FormatSpec<Args...>& format, const Args&... args) {
  return AsUsageError(InvalidArgument(format, args...));
}

// As WithContext, but keeps that mark.
absl::Status Within(std::string_view context, const absl::Status& status);

// Prints a failure to standard error. Returns the exit code that `status` calls for.
int Report(const absl::Status& status);

}  // namespace tensord::cli
