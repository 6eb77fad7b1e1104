#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string_view>
#include <vector>

#include "client/cli/commands.h"
#include "client/cli/completion.h"
#include "client/cli/exit_code.h"
#include "client/cli/invocation.h"
#include "client/cli/output_files.h"
#include "client/cli/progress_bar.h"
#include "client/cli/tensor_io.h"
#include "kernels/core/number_text.h"
#include "kernels/core/spelling.h"
#include "kernels/core/status_macros.h"

namespace tensord::cli {
namespace {

absl::Status Compute(const client::Client& client, const CommandLine& line) {
  RETURN_IF_ERROR(CheckOutputPaths(line, line.outputs));
  ASSIGN_OR_RETURN(const Invocation invocation, ParseInvocation(client, line.call, line.words));
  ASSIGN_OR_RETURN(const client::Named<Tensor> inputs, LoadInputs(invocation));
  ProgressBar bar;
  ASSIGN_OR_RETURN(const client::Outputs outputs,
                   client.Execute(invocation.computation, inputs, bar.Watch(line.call)));
  return SaveTensors(line, line.outputs, outputs.names, outputs.tensors);
}

// The server's program has the engine, and is installed beside this one.
absl::Status Check(const client::Client&, const CommandLine& line) {
  if (line.words.size() < 2 || line.words[1].empty()) return UsageError("check: name a model file");
  std::error_code ignored;
  const auto server =
      std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename("tensord");
  execl(server.c_str(), "tensord", ("--check=" + line.words[1]).c_str(), nullptr);
  return absl::ErrnoToStatus(errno, "cannot run " + Quote(server.native()));
}

absl::Status PrintCompletion(const client::Client&, const CommandLine&) {
  absl::PrintF(R"([ -z "${ZSH_VERSION-}" ] || { autoload -U +X bashcompinit && bashcompinit; }
complete -o default -o nospace -C 'tensorctl --complete' tensorctl
)");
  return absl::OkStatus();
}

struct Command {
  std::string_view name;
  absl::Status (*run)(const client::Client&, const CommandLine&);
  size_t most_arguments = SIZE_MAX;
};

constexpr auto kCommands = std::to_array<Command>({
    {"run", Compute},
    {"graph", Compute},
    {"model", Compute},
    {"session", RunScript, 1},
    {"bench", Bench},
    {"kernels", ShowKernels, 1},
    {"models", ShowModels, 1},
    {"profile", ProfileModel},
    {"explain", ExplainModel},
    {"check", Check, 1},
    {"info", ShowInfo, 0},
    {"health", ShowHealth, 0},
    {"completion", PrintCompletion, 0},
});

std::vector<std::string_view> CommandNames() {
  std::vector<std::string_view> names;
  for (const Command& command : kCommands) names.push_back(command.name);
  return names;
}

absl::StatusOr<const Command*> FindCommand(const CommandLine& line) {
  const auto* command = std::ranges::find(kCommands, line.words[0], &Command::name);
  if (command == kCommands.end()) {
    return UsageError("%s", UnknownName("command", line.words[0], CommandNames()));
  }
  if (line.words.size() - 1 > command->most_arguments) {
    return UsageError("%s: unexpected argument %s", command->name, Quote(line.words.back()));
  }
  if (!line.outputs.empty() && command->run != Compute && command->run != ProfileModel) {
    return UsageError("-o is for run, graph, model and profile, not for %s", command->name);
  }
  return command;
}

absl::Status Main(int argc, char** argv) {
  const char* const typed = std::getenv("COMP_LINE");
  const char* const cursor = std::getenv("COMP_POINT");
  if (typed != nullptr && cursor != nullptr && argc > 1 &&
      argv[1] == std::string_view("--complete")) {
    Complete(std::string_view(typed).substr(0, ParseInteger(cursor).value_or(0)), CommandNames());
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const CommandLine line, AsUsageError(ParseCommandLine(argc, argv)));
  if (line.help || (!line.words.empty() && line.words[0] == "help")) {
    absl::PrintF("%s", HelpText());
  } else if (line.version) {
    absl::PrintF("tensorctl %s\n", TENSORD_VERSION);
  } else if (line.words.empty()) {
    return UsageError("name a command\n\n%s", HelpText());
  } else {
    ASSIGN_OR_RETURN(const Command* command, FindCommand(line));
    ASSIGN_OR_RETURN(const auto client, AsUsageError(client::Client::Create(line.client)));
    RETURN_IF_ERROR(command->run(client, line));
  }
  return AsUsageError(WithContext(CheckWritten(stdout), "standard output"));
}

}  // namespace
}  // namespace tensord::cli

int main(int argc, char** argv) { return tensord::cli::Report(tensord::cli::Main(argc, argv)); }
