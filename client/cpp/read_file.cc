#include "client/cpp/read_file.h"

#include <array>
#include <cerrno>
#include <cstring>

#include "kernels/core/status_macros.h"

namespace tensord::client {

absl::StatusOr<File> OpenFile(const std::string& path) {
  File file(std::fopen(path.c_str(), "rbe"));
  if (file == nullptr) return InvalidArgument("%s: %s", path, std::strerror(errno));
  return file;
}

absl::StatusOr<std::string> ReadFile(const std::string& path) {
  ASSIGN_OR_RETURN(const File file, OpenFile(path));
  absl::StatusOr<std::string> contents = ReadRest(file.get());
  if (!contents.ok()) return WithContext(contents.status(), path);
  return contents;
}

absl::StatusOr<std::string> ReadRest(std::FILE* file) {
  std::string contents;
  std::array<char, 1 << 16> block;
  while (const size_t size = std::fread(block.data(), 1, block.size(), file)) {
    contents.append(block.data(), size);
  }
  if (std::ferror(file) != 0) return InvalidArgument("%s", std::strerror(errno));
  return contents;
}

}  // namespace tensord::client
