// The commands of tensorctl. Each finds its own name in `line.words[0]`.

#pragma once

#include "client/cli/command_line.h"
#include "client/cpp/client.h"

namespace tensord::cli {

absl::Status Bench(const client::Client& client, const CommandLine& line);
absl::Status RunScript(const client::Client& client, const CommandLine& line);

absl::Status ProfileModel(const client::Client& client, const CommandLine& line);
absl::Status ExplainModel(const client::Client& client, const CommandLine& line);

absl::Status ShowKernels(const client::Client& client, const CommandLine& line);
absl::Status ShowModels(const client::Client& client, const CommandLine& line);
absl::Status ShowInfo(const client::Client& client, const CommandLine& line);
absl::Status ShowHealth(const client::Client& client, const CommandLine& line);

}  // namespace tensord::cli
