#pragma once

#include <cstdio>
#include <memory>
#include <string_view>

namespace tensord {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

// For reading `bytes`, which must outlive it.
inline File OpenBytes(std::string_view bytes) {
  return File(fmemopen(const_cast<char*>(bytes.data()), bytes.size(), "r"));
}

}  // namespace tensord
