#pragma once

#include <cstdio>
#include <filesystem>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/core/status.h"

namespace tensord::cli {

// Writes files so that each appears whole, and only once all have been written. A signal to end
// the program waits until the temporary files are gone. There is one of these at a time.
class OutputFiles {
 public:
  OutputFiles() = default;
  OutputFiles(const OutputFiles&) = delete;
  OutputFiles& operator=(const OutputFiles&) = delete;
  ~OutputFiles();

  // A device or a pipe is written at once.
  absl::Status Write(const std::string& path, absl::FunctionRef<absl::Status(std::FILE*)> write);

  absl::Status Commit();

 private:
  struct Draft {
    std::filesystem::path temporary;
    std::filesystem::path target;
  };

  std::vector<Draft> drafts_;
};

// Flushes, and reports any failed write so far.
absl::Status CheckWritten(std::FILE* file);

}  // namespace tensord::cli
