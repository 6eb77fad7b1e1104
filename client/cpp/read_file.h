#pragma once

#include <cstdio>
#include <string>

#include "kernels/core/status.h"
#include "proto/file.h"

namespace tensord::client {

// A failure is INVALID_ARGUMENT with the system's reason. These two add the path.
absl::StatusOr<File> OpenFile(const std::string& path);
absl::StatusOr<std::string> ReadFile(const std::string& path);

absl::StatusOr<std::string> ReadRest(std::FILE* file);

}  // namespace tensord::client
