// `tensorctl session`: one statement a line, on tensors that stay on the server.

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "client/cli/commands.h"
#include "client/cli/exit_code.h"
#include "client/cli/invocation.h"
#include "client/cli/progress_bar.h"
#include "client/cli/statement.h"
#include "client/cli/tensor_io.h"
#include "client/cpp/read_file.h"
#include "kernels/core/element_text.h"
#include "kernels/core/number_text.h"
#include "kernels/core/spelling.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"

namespace tensord::cli {
namespace {

using client::TensorId;

constexpr char kStatements[] =
    "NAME = put TENSOR; NAME, ... = KERNEL ...; NAME, ... = graph FILE ...; "
    "NAME, ... = model NAME ...; read NAME [FILE]; describe NAME; release NAME...";

// Words such as "inf" and "true" are literals.
bool IsName(std::string_view word) {
  const auto is_letter = [](char symbol) { return absl::ascii_isalnum(symbol) || symbol == '_'; };
  return !word.empty() && !absl::ascii_isdigit(word[0]) && std::ranges::all_of(word, is_letter) &&
         !ParseDouble(word) && !ParseBool(word);
}

class Interpreter {
 public:
  Interpreter(const client::Client& client, const CommandLine& line, client::Session& session)
      : client_(client), line_(line), session_(session) {}

  absl::Status Run(std::string_view line) {
    ASSIGN_OR_RETURN(const std::string_view statement, AsUsageError(SkipByteOrderMark(line)));
    ASSIGN_OR_RETURN(const std::vector<std::string> words, SplitWords(statement));
    if (words.empty()) return absl::OkStatus();
    const Words rest = Words(words).subspan(1);
    const size_t equals = statement.find('=');
    const bool assigns = rest.empty() || rest[0].starts_with('=') || rest[0].starts_with(',');
    if (!assigns) {
      if (words[0] == "read" && rest.size() <= 2) return Read(rest[0], rest.subspan(1));
      if (words[0] == "describe" && rest.size() == 1) return Describe(rest[0]);
      if (words[0] == "release") return Release(rest);
    }
    if (equals == std::string_view::npos) return UsageError("expected one of: %s", kStatements);
    ASSIGN_OR_RETURN(const auto source, SplitWords(statement.substr(equals + 1)));
    return Assign(statement.substr(0, equals), source);
  }

 private:
  absl::StatusOr<TensorId> Find(const std::string& name) const {
    if (const auto found = tensors_.find(name); found != tensors_.end()) return found->second;
    std::vector<std::string_view> known;
    for (const auto& [other, id] : tensors_) known.push_back(other);
    return UsageError("%s", UnknownName("tensor", name, known));
  }

  absl::Status Read(const std::string& name, Words paths) {
    ASSIGN_OR_RETURN(const TensorId id, Find(name));
    RETURN_IF_ERROR(CheckOutputPaths(line_, paths));
    ASSIGN_OR_RETURN(const Tensor tensor, session_.Read(id));
    return SaveTensors(line_, paths, {&name, 1}, {&tensor, 1});
  }

  absl::Status Describe(const std::string& name) {
    ASSIGN_OR_RETURN(const TensorId id, Find(name));
    ASSIGN_OR_RETURN(const TensorSpec spec, session_.Describe(id));
    if (line_.ResultFormat() == Format::kJson) {
      absl::PrintF("{\"name\":\"%s\",\"dtype\":\"%s\",\"shape\":%s}\n", name, spec.dtype,
                   spec.shape);
    } else {
      absl::PrintF("%s: %s\n", name, spec);
    }
    return absl::OkStatus();
  }

  absl::Status Release(Words names) {
    for (const std::string& name : names) {
      ASSIGN_OR_RETURN(const TensorId id, Find(name));
      session_.Release(id);
      tensors_.erase(name);
    }
    return absl::OkStatus();
  }

  absl::Status Assign(std::string_view targets, const std::vector<std::string>& source) {
    std::vector<std::string> names = absl::StrSplit(ToAbsl(targets), ',');
    for (std::string& name : names) {
      absl::StripAsciiWhitespace(&name);
      if (!IsName(name)) {
        return UsageError("%s is no name for a tensor; expected one of: %s", Quote(name),
                          kStatements);
      }
    }
    absl::Status status = Compute(source, names);
    for (TensorId id : std::exchange(unnamed_, {})) session_.Release(id);
    status.Update(session_.Sync().status());
    return status;
  }

  absl::Status Compute(Words source, Words names) {
    std::vector<TensorId> ids;
    if (!source.empty() && source[0] == "put") {
      if (source.size() != 2) return UsageError("put takes one tensor");
      ASSIGN_OR_RETURN(ids.emplace_back(), Upload(source[1]));
      RETURN_IF_ERROR(session_.Sync().status());
    } else {
      ASSIGN_OR_RETURN(ids, Execute(source));
    }
    if (names.size() > ids.size()) {
      return UsageError("%d names are given, but the outputs are %d", names.size(), ids.size());
    }
    for (size_t i = 0; i < names.size(); ++i) {
      std::erase(unnamed_, ids[i]);
      const auto [entry, is_new] = tensors_.try_emplace(names[i], ids[i]);
      if (!is_new) unnamed_.push_back(std::exchange(entry->second, ids[i]));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<TensorId> Upload(const std::string& text) {
    ASSIGN_OR_RETURN(const Tensor tensor, LoadTensor("", text));
    return unnamed_.emplace_back(session_.Put(tensor));
  }

  absl::StatusOr<std::vector<TensorId>> Execute(Words words) {
    ASSIGN_OR_RETURN(const Invocation invocation, ParseInvocation(client_, line_.call, words));
    client::Named<TensorId> inputs;
    for (const auto& [name, text] : invocation.inputs) {
      const absl::StatusOr<TensorId> id = IsName(text) ? Find(text) : Upload(text);
      if (!id.ok()) return Within(name, id.status());
      inputs.emplace_back(name, *id);
    }
    ASSIGN_OR_RETURN(client::ResidentOutputs outputs,
                     session_.Execute(invocation.computation, inputs));
    unnamed_.insert(unnamed_.end(), outputs.ids.begin(), outputs.ids.end());
    return std::move(outputs.ids);
  }

  const client::Client& client_;
  const CommandLine& line_;
  client::Session& session_;
  std::map<std::string, TensorId> tensors_;
  std::vector<TensorId> unnamed_;  // Released when the statement ends.
};

}  // namespace

absl::Status RunScript(const client::Client& client, const CommandLine& line) {
  const bool from_file = line.words.size() > 1 && line.words[1] != "-";
  std::istringstream file;
  if (from_file) {
    ASSIGN_OR_RETURN(std::string text, AsUsageError(client::ReadFile(line.words[1])));
    file.str(std::move(text));
  } else {
    RETURN_IF_ERROR(ClaimStandardInput());
  }
  std::istream& script = from_file ? file : std::cin;
  const bool interactive = !from_file && isatty(STDIN_FILENO) != 0;

  ProgressBar bar;
  ASSIGN_OR_RETURN(client::Session session, client.OpenSession(bar.Watch(line.call)));
  Interpreter interpreter(client, line, session);
  std::string statement;
  for (int64_t number = 1;; ++number) {
    if (interactive) std::fputs("> ", stderr);
    if (!std::getline(script, statement)) return session.Close();
    const absl::Status status = interpreter.Run(statement);
    bar.Erase();
    std::fflush(stdout);
    if (status.ok()) continue;
    if (!interactive || !session.Sync().ok()) {
      return Within(absl::StrFormat("line %d", number), status);
    }
    Report(status);
  }
}

}  // namespace tensord::cli
