#include "client/cli/completion.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "client/cli/command_line.h"
#include "client/cpp/client.h"
#include "kernels/core/status_macros.h"

namespace tensord::cli {
namespace {

using Names = std::vector<std::string>;

// The shell puts a name into the command line as it is.
bool NeedsNoQuotes(std::string_view name) {
  return std::ranges::all_of(name, [](char c) {
    return absl::ascii_isalnum(c) || std::string_view("_-./=").find(c) != std::string_view::npos;
  });
}

absl::StatusOr<Names> AskServer(CommandLine line) {
  const std::string& command = line.words[0];
  const std::string chosen = line.words.size() > 1 ? line.words[1] : "";
  line.call.timeout = std::chrono::seconds(1);
  ASSIGN_OR_RETURN(const auto client, client::Client::Create(line.client));
  Names names;
  const auto add = [&](const auto& arguments) {
    for (const auto& argument : arguments) names.push_back(argument.name() + "=");
  };
  if (command == "run" || command == "kernels" || command == "bench") {
    ASSIGN_OR_RETURN(const auto kernels, client.ListKernels(chosen, line.call));
    for (const v1::KernelInfo& kernel : kernels) {
      if (chosen.empty()) names.push_back(kernel.name());
      if (chosen.empty() || command == "kernels") continue;
      add(kernel.inputs());
      add(kernel.attrs());
    }
  } else if (command == "model" || command == "models" || command == "profile" ||
             command == "explain") {
    ASSIGN_OR_RETURN(const auto models, client.ListModels(chosen, line.call));
    for (const v1::ModelInfo& model : models) {
      if (chosen.empty()) names.push_back(model.name());
      if (!chosen.empty() && command == "model") add(model.inputs());
    }
  }
  std::erase(names, "=");
  return names;
}

}  // namespace

void Complete(std::string_view typed, std::span<const std::string_view> commands) {
  const std::string_view begun = typed.substr(typed.rfind(' ') + 1);
  Names words =
      absl::StrSplit(ToAbsl(typed.substr(0, typed.size() - begun.size())), ' ', absl::SkipEmpty());
  if (words.empty()) return;
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const absl::StatusOr<CommandLine> line =
      ParseCommandLine(static_cast<int>(words.size()), argv.data());
  if (!line.ok() || begun.find('=') != std::string_view::npos) return;
  const Names names = begun.starts_with('-') ? OptionNames()
                      : line->words.empty()  ? Names(commands.begin(), commands.end())
                                             : AskServer(*line).value_or(Names());
  for (const std::string& name : names) {
    if (name.starts_with(begun) && NeedsNoQuotes(name))
      absl::PrintF("%s%s\n", name, name.ends_with('=') ? "" : " ");
  }
}

}  // namespace tensord::cli
