#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "client/cpp/options.h"
#include "kernels/core/status.h"

namespace tensord::cli {

enum class Format : uint8_t { kText, kJson, kNpy, kLiteral };

struct CommandLine {
  // For results on standard output: text on a terminal and else JSON, unless the user chose.
  Format ResultFormat() const;

  std::vector<std::string> words;  // The command and its arguments.
  client::ClientOptions client;
  client::CallOptions call;
  std::vector<std::string> outputs;
  std::optional<Format> format;
  int concurrency = 1;
  int runs = 11;
  std::chrono::nanoseconds duration = std::chrono::seconds(5);
  bool help = false;
  bool version = false;
};

// Options may stand anywhere among the words. `argv` is as main's: the program first, and null
// last.
absl::StatusOr<CommandLine> ParseCommandLine(int argc, char** argv);

std::string HelpText();

// With their dashes.
std::vector<std::string> OptionNames();

}  // namespace tensord::cli
