#include "client/cli/command_line.h"

#include <getopt.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "client/cpp/read_file.h"
#include "kernels/core/number_text.h"
#include "kernels/core/spelling.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"

namespace tensord::cli {
namespace {

constexpr char kCommandsHelp[] = R"(Usage: tensorctl COMMAND [ARGUMENT...] [OPTION...]

Commands:
  run KERNEL NAME=VALUE...   Run a kernel on inputs and attributes
  graph FILE NAME=TENSOR...  Run the graph in a .json, .binpb or .pb file
  model NAME NAME=TENSOR...  Run a model that the server has stored
  session [FILE]             Run a script, or standard input, on tensors that stay on the server
  bench CALL                 Repeat a call and time it: KERNEL ..., graph FILE ... or model NAME ...
  kernels [NAME]             List the kernels, or describe one
  models [NAME]              List the stored models, or describe one
  profile NAME [AXIS=N...]   Time each step of a model, on given or made-up inputs; -o writes a trace
  explain NAME               Show what was fused, folded and packed in a model
  check FILE                 Say whether a model would load, and show its inputs and outputs
  info                       Show the server's version and limits
  health                     Check that the server is serving
  completion                 Print the commands that turn completion on in bash or zsh

A tensor is a literal (2, '[[1,2],[3,4]]', 'int32:[1,2]', 'float32[2,3]:0.5'), @FILE for a .npy,
.npz, JSON, JPEG or PNG file, or @- for standard input. Numbers are float32 unless a dtype comes first
(int32:@FILE). An image is its RGB pixels, and string:@FILE is the file itself.

  tensorctl run Minimum a='[1,5,3]' b=2
  tensorctl run Conv2D x=@image.npy filter=@w.npy strides=2 pad=same -o y.npy

Options:
)";

constexpr char kExitCodesHelp[] = R"(
--token_file and the --tls_ options also read TENSORD_TOKEN_FILE, TENSORD_TLS_CA and so on.

Exit codes: 0 success, 1 the server refused the request, 2 a wrong command line or file,
3 the server could not be reached, was too busy or did not answer in time.
)";

absl::Status Set(std::string& target, const char* value) {
  target = value;
  return target.empty() ? InvalidArgument("must not be empty") : absl::OkStatus();
}

absl::Status Enable(bool& flag) {
  flag = true;
  return absl::OkStatus();
}

absl::Status SetCount(int& target, const char* value, int most) {
  const int64_t count = ParseInteger(value).value_or(0);
  if (count < 1 || count > most) {
    return InvalidArgument("must be a whole number from 1 to %d, got %s", most, Quote(value));
  }
  target = static_cast<int>(count);
  return absl::OkStatus();
}

absl::Status SetDuration(std::chrono::nanoseconds& target, const char* value) {
  absl::Duration duration;
  const std::string text = std::string(value) + (ParseDouble(value) ? "s" : "");
  if (!absl::ParseDuration(text, &duration) || duration <= absl::ZeroDuration()) {
    return InvalidArgument("must be a time such as 500ms, 10s or 2m, got %s", Quote(value));
  }
  target = absl::ToChronoNanoseconds(duration);
  return absl::OkStatus();
}

absl::Status SetFormat(CommandLine& line, const char* value) {
  static constexpr std::array<std::string_view, 4> kNames = {"text", "json", "npy", "literal"};
  const auto* found = std::ranges::find(kNames, value);
  if (found == kNames.end())
    return absl::InvalidArgumentError(UnknownName("format", value, kNames));
  line.format = static_cast<Format>(found - kNames.begin());
  return absl::OkStatus();
}

absl::Status ReadToken(CommandLine& line, const char* path) {
  ASSIGN_OR_RETURN(const std::string text, client::ReadFile(path));
  ASSIGN_OR_RETURN(const std::string_view token, SkipByteOrderMark(text));
  line.client.token = std::string(absl::StripAsciiWhitespace(ToAbsl(token)));
  return line.client.token.empty() ? InvalidArgument("%s is empty", path) : absl::OkStatus();
}

client::TlsOptions& Tls(CommandLine& line) {
  return line.client.tls ? *line.client.tls : line.client.tls.emplace();
}

struct Option {
  const char* name;
  const char* value;  // Null if it takes none.
  const char* help;
  absl::Status (*apply)(CommandLine&, const char*);
  char letter = 0;
};

constexpr auto kOptions = std::to_array<Option>({
    {"address", "ADDRESS", "HOST:PORT or unix:PATH (TENSORD_ADDRESS, else localhost:50051)",
     [](CommandLine& line, const char* value) { return Set(line.client.address, value); }, 'a'},
    {"output", "FILE", "Save an output as .npy or .json; once for each output",
     [](CommandLine& line, const char* value) { return Set(line.outputs.emplace_back(), value); },
     'o'},
    {"format", "FORMAT", "text, json, npy or literal (text on a terminal, else json)", SetFormat},
    {"timeout", "TIME", "Give up on a call or a session after this long, such as 10s",
     [](CommandLine& line, const char* value) {
       return SetDuration(line.call.timeout.emplace(), value);
     }},
    {"max_attempts", "N", "How often to send a call that a lost or busy replica broke (8)",
     [](CommandLine& line, const char* value) {
       return SetCount(line.client.max_attempts, value, 1'000'000);
     }},
    {"token_file", "FILE", "Send the bearer token in this file", ReadToken},
    {"tls", nullptr, "Use TLS; each of the next four implies it",
     [](CommandLine& line, const char*) {
       Tls(line);
       return absl::OkStatus();
     }},
    {"tls_ca", "FILE", "Trust these certificates instead of the system's",
     [](CommandLine& line, const char* value) { return Set(Tls(line).ca_file, value); }},
    {"tls_cert", "FILE", "Present this client certificate",
     [](CommandLine& line, const char* value) { return Set(Tls(line).cert_file, value); }},
    {"tls_key", "FILE", "The key of that certificate",
     [](CommandLine& line, const char* value) { return Set(Tls(line).key_file, value); }},
    {"tls_server_name", "NAME", "Expect this name in the server's certificate",
     [](CommandLine& line, const char* value) { return Set(Tls(line).server_name, value); }},
    {"concurrency", "N", "For bench: calls at a time (1)",
     [](CommandLine& line, const char* value) { return SetCount(line.concurrency, value, 1024); },
     'c'},
    {"runs", "N", "For profile: how often to run the model (11)",
     [](CommandLine& line, const char* value) { return SetCount(line.runs, value, 1000); }},
    {"duration", "TIME", "For bench: how long to go on, unless Ctrl-C comes first (5s)",
     [](CommandLine& line, const char* value) { return SetDuration(line.duration, value); }, 'd'},
    {"help", nullptr, "Show this text",
     [](CommandLine& line, const char*) { return Enable(line.help); }, 'h'},
    {"version", nullptr, "Show the version",
     [](CommandLine& line, const char*) { return Enable(line.version); }},
});

// What getopt returns for a word, and for an option.
constexpr int kWordCode = 1;
int CodeOf(const Option& option) {
  return option.letter != 0 ? option.letter : 256 + static_cast<int>(&option - kOptions.data());
}

absl::Status BadOption(std::string_view word) {
  if (!word.starts_with("--")) return InvalidArgument("unknown option %s", Quote(word));
  const std::string_view name = word.substr(2, word.find('=') - 2);
  std::vector<std::string_view> names;
  for (const Option& option : kOptions) {
    if (name == option.name) return InvalidArgument("--%s takes no value", name);
    names.emplace_back(option.name);
  }
  return absl::InvalidArgumentError(UnknownName("option", name, names));
}

// TENSORD_TLS_CA stands for --tls_ca, and so on.
absl::Status ApplyEnvironment(const Option& option, CommandLine& line) {
  const std::string_view name = option.name;
  if (!name.starts_with("tls_") && name != "token_file") return absl::OkStatus();
  const std::string variable = "TENSORD_" + absl::AsciiStrToUpper(option.name);
  const char* value = std::getenv(variable.c_str());
  if (value == nullptr || *value == '\0') return absl::OkStatus();
  return WithContext(option.apply(line, value), variable);
}

}  // namespace

Format CommandLine::ResultFormat() const {
  return format.value_or(isatty(STDOUT_FILENO) != 0 ? Format::kText : Format::kJson);
}

absl::StatusOr<CommandLine> ParseCommandLine(int argc, char** argv) {
  std::string letters = "-:";
  std::vector<option> long_options;
  for (const Option& option : kOptions) {
    const bool has_value = option.value != nullptr;
    long_options.push_back(
        {option.name, has_value ? required_argument : no_argument, nullptr, CodeOf(option)});
    if (option.letter != 0) letters.append(1, option.letter).append(has_value ? ":" : "");
  }
  long_options.push_back({});

  CommandLine line;
  std::vector<int> given;
  while (true) {
    const char* word = argv[optind];
    const int code = getopt_long(argc, argv, letters.c_str(), long_options.data(), nullptr);
    if (code == -1) break;
    if (code == ':') return InvalidArgument("%s needs a value", word);
    if (code == '?') return BadOption(word);
    if (code == kWordCode) {
      line.words.emplace_back(optarg);
      continue;
    }
    given.push_back(code);
    const Option& option = *std::ranges::find(kOptions, code, CodeOf);
    RETURN_IF_ERROR(WithContext(option.apply(line, optarg), std::string("--") + option.name));
  }
  for (const Option& option : kOptions) {
    if (std::ranges::count(given, CodeOf(option)) > 0) continue;
    RETURN_IF_ERROR(ApplyEnvironment(option, line));
  }
  line.words.insert(line.words.end(), argv + optind, argv + argc);
  return line;
}

std::vector<std::string> OptionNames() {
  std::vector<std::string> names;
  for (const Option& option : kOptions) names.push_back(std::string("--") + option.name);
  return names;
}

std::string HelpText() {
  std::string text = kCommandsHelp;
  for (const Option& option : kOptions) {
    std::string spelling =
        option.letter != 0 ? absl::StrFormat("-%c, --", option.letter) : "    --";
    spelling += option.name;
    if (option.value != nullptr) spelling.append("=").append(option.value);
    absl::StrAppendFormat(&text, "  %-28s%s\n", spelling, option.help);
  }
  return text + kExitCodesHelp;
}

}  // namespace tensord::cli
