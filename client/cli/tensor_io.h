// Where tensors come from and go to. Every failure here is a usage error.

#pragma once

#include <span>
#include <string>
#include <string_view>

#include "client/cli/command_line.h"
#include "kernels/core/tensor.h"

namespace tensord::cli {

// A literal, "@FILE" or "@-". "DTYPE:" may come before the "@".
// `name` chooses among the arrays of an .npz file.
absl::StatusOr<Tensor> LoadTensor(std::string_view name, std::string_view argument);

// Fails if standard input has been claimed before.
absl::Status ClaimStandardInput();

// Checks, before any work is done, what can be known about files that will be written.
absl::Status CheckOutputPaths(const CommandLine& line, std::span<const std::string> paths);

// Writes each tensor to its path, where "-" is standard output. With no paths, prints them all.
absl::Status SaveTensors(const CommandLine& line, std::span<const std::string> paths,
                         std::span<const std::string> names, std::span<const Tensor> tensors);

}  // namespace tensord::cli
