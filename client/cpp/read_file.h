#pragma once

#include <cstdio>
#include <memory>
#include <string>

#include "kernels/core/status.h"

namespace tensord::client {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

// A failure is INVALID_ARGUMENT with the system's reason. These two add the path.
absl::StatusOr<File> OpenFile(const std::string& path);
absl::StatusOr<std::string> ReadFile(const std::string& path);

absl::StatusOr<std::string> ReadRest(std::FILE* file);

}  // namespace tensord::client
