#include "server/flags.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/reflection.h"
#include "absl/flags/usage.h"
#include "absl/flags/usage_config.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "kernels/core/memory_budget.h"
#include "kernels/core/status_macros.h"
#include "server/host/byte_size.h"
#include "server/host/resources.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:50051", "HOST:PORT or unix:PATH to serve on.");
ABSL_FLAG(std::string, http_listen, "",
          "HOST:PORT for the Open Inference Protocol over HTTP. Off if empty.");
ABSL_FLAG(int, workers, 0, "Threads that compute. 0 takes the CPUs that the process may use.");
ABSL_FLAG(tensord::ByteSize, memory_limit, {},
          "Memory for requests, results, sessions and models, such as 2GiB. 0 takes half of what "
          "the container or the machine has.");
ABSL_FLAG(std::string, models, "", "A directory of ONNX models and graph files to serve.");
ABSL_FLAG(std::string, check, "", "Load this model, print its inputs and outputs, and exit.");
ABSL_FLAG(std::string, metrics_listen, "", "HOST:PORT for Prometheus metrics. Off if empty.");
ABSL_FLAG(tensord::ByteSize, max_request_size, {256 << 20},
          "The largest request message, below 2GiB. Larger tensors go through a session.");
ABSL_FLAG(int, max_queued_calls, 256, "How many calls may wait for memory.");
ABSL_FLAG(absl::Duration, queue_timeout, absl::Seconds(10), "How long a call may wait for memory.");
ABSL_FLAG(absl::Duration, stall_timeout, absl::Seconds(60),
          "How long a caller may take to send its request, or to take one message of the reply.");
ABSL_FLAG(
    tensord::ByteSize, session_memory_limit, {},
    "The memory that one session may take. 0 allows most of what models and other sessions leave.");
ABSL_FLAG(int, max_connections, 16384,
          "How many connections may be open, if the hard limit on files allows.");
ABSL_FLAG(absl::Duration, session_idle_timeout, absl::InfiniteDuration(),
          "How long a session may go without a command; inf for ever.");
ABSL_FLAG(absl::Duration, max_connection_age, absl::Minutes(5),
          "When clients are asked to connect anew, so that new replicas get traffic; inf for "
          "never. Calls and sessions carry on.");
ABSL_FLAG(absl::Duration, drain_delay, absl::ZeroDuration(),
          "How long new calls are still taken after SIGTERM, while health says NOT_SERVING.");
ABSL_FLAG(absl::Duration, drain_timeout, absl::Seconds(20),
          "How long calls and sessions then have to finish.");
ABSL_FLAG(std::string, tls_cert, "", "A PEM certificate chain. With --tls_key, turns TLS on.");
ABSL_FLAG(std::string, tls_key, "", "The certificate's PEM private key.");
ABSL_FLAG(std::string, tls_client_ca, "",
          "PEM authorities that must have signed a client's certificate.");
ABSL_FLAG(std::string, token_file, "", "A file with the bearer token that callers must send.");
ABSL_FLAG(bool, allow_model_control, false, "Lets callers load and unload the models in --models.");
ABSL_FLAG(bool, allow_shared_memory, false,
          "Lets callers have the server read and write any POSIX shared memory that it can open.");
ABSL_FLAG(bool, access_log, false, "Logs a line for each call, with its traceparent.");
ABSL_FLAG(std::string, log_level, "info", "debug, info, warn, error or off.");
ABSL_FLAG(std::string, log_format, "text", "text or json.");

namespace tensord {
namespace {

constexpr int kMaxWorkers = 1024;

bool IsOurs(absl::string_view file) { return absl::EndsWith(file, "server/flags.cc"); }

absl::Status ReadEnvironment() {
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    if (!IsOurs(flag->Filename())) continue;
    const std::string variable = absl::StrCat("TENSORD_", absl::AsciiStrToUpper(name));
    const char* const value = std::getenv(variable.c_str());
    std::string error;
    if (value != nullptr && *value != '\0' && !flag->ParseFrom(value, &error)) {
      return InvalidArgument("%s=%s: %s", variable, Quote(value), error);
    }
  }
  return absl::OkStatus();
}

// Abseil's own --help would exit with a failure.
[[noreturn]] void PrintHelpAndExit() {
  absl::PrintF("tensord %s\n", absl::ProgramUsageMessage());
  std::map<absl::string_view, const absl::CommandLineFlag*> ours;
  for (const auto& [name, flag] : absl::GetAllFlags()) {
    if (IsOurs(flag->Filename())) ours.emplace(name, flag);
  }
  for (const auto& [name, flag] : ours) {
    absl::PrintF("\n  --%s=%s\n      %s\n", name, flag->DefaultValue(), flag->Help());
  }
  std::exit(EXIT_SUCCESS);
}

absl::Status CheckRange(std::string_view flag, int64_t value, int64_t min, int64_t max) {
  if (value >= min && value <= max) return absl::OkStatus();
  return InvalidArgument("--%s must be from %d to %d, got %d", flag, min, max, value);
}

absl::Status CheckAtLeast(std::string_view flag, absl::Duration value, absl::Duration min) {
  if (value >= min) return absl::OkStatus();
  return InvalidArgument("--%s must be at least %s, got %s", flag, absl::FormatDuration(min),
                         absl::FormatDuration(value));
}

absl::Status Check(const Limits& limits) {
  constexpr int kMaxInt = std::numeric_limits<int>::max();
  const absl::Duration moment = absl::Milliseconds(1);
  RETURN_IF_ERROR(CheckRange("workers", limits.workers, 1, kMaxWorkers));
  RETURN_IF_ERROR(CheckRange("memory_limit", limits.memory_limit, 1 << 20, int64_t{1} << 60));
  RETURN_IF_ERROR(CheckRange("max_request_size", limits.max_request_size, 1 << 10, kMaxInt));
  RETURN_IF_ERROR(CheckRange("max_connections", limits.max_connections, 1, 1 << 20));
  RETURN_IF_ERROR(CheckRange("max_queued_calls", limits.max_queued_calls, 0, 1 << 16));
  RETURN_IF_ERROR(CheckAtLeast("queue_timeout", limits.queue_timeout, absl::ZeroDuration()));
  RETURN_IF_ERROR(CheckAtLeast("stall_timeout", limits.stall_timeout, moment));
  RETURN_IF_ERROR(CheckAtLeast("session_idle_timeout", limits.session_idle_timeout, moment));
  RETURN_IF_ERROR(CheckAtLeast("max_connection_age", limits.max_connection_age, moment));
  RETURN_IF_ERROR(CheckAtLeast("drain_delay", limits.drain_delay, absl::ZeroDuration()));
  return CheckAtLeast("drain_timeout", limits.drain_timeout, absl::ZeroDuration());
}

Limits ReadLimits() {
  // "inf" becomes a time that can still be added to a clock.
  const auto bounded = [](const absl::Flag<absl::Duration>& flag) {
    return std::min(absl::GetFlag(flag), absl::Hours(24 * 365 * 100));
  };
  Limits limits{.workers = absl::GetFlag(FLAGS_workers),
                .memory_limit = absl::GetFlag(FLAGS_memory_limit).bytes,
                .max_request_size = absl::GetFlag(FLAGS_max_request_size).bytes,
                .session_memory_limit = absl::GetFlag(FLAGS_session_memory_limit).bytes,
                .max_connections = absl::GetFlag(FLAGS_max_connections),
                .max_queued_calls = absl::GetFlag(FLAGS_max_queued_calls),
                .queue_timeout = bounded(FLAGS_queue_timeout),
                .stall_timeout = bounded(FLAGS_stall_timeout),
                .session_idle_timeout = bounded(FLAGS_session_idle_timeout),
                .max_connection_age = bounded(FLAGS_max_connection_age),
                .drain_delay = bounded(FLAGS_drain_delay),
                .drain_timeout = bounded(FLAGS_drain_timeout)};
  if (limits.workers == 0) limits.workers = std::min(DefaultWorkers(), kMaxWorkers);
  if (limits.memory_limit == 0) limits.memory_limit = DefaultMemoryLimit();
  if (limits.session_memory_limit == 0) limits.session_memory_limit = kNoCap;
  return limits;
}

}  // namespace

absl::StatusOr<Options> ParseFlags(int argc, char** argv) {
  absl::SetProgramUsageMessage(
      "computes on tensors over gRPC.\n"
      "Each flag can also be set in the environment: --memory_limit as TENSORD_MEMORY_LIMIT.");
  absl::FlagsUsageConfig usage;
  usage.contains_help_flags = IsOurs;
  usage.contains_helpshort_flags = IsOurs;
  usage.version_string = [] { return "tensord " TENSORD_VERSION "\n"; };
  usage.normalize_filename = [](absl::string_view file) {
    return std::string(IsOurs(file) ? "server/flags.cc" : file);
  };
  absl::SetFlagsUsageConfig(usage);

  for (const std::string_view argument : std::span(argv, argc)) {
    if (argument == "--help" || argument == "-h") PrintHelpAndExit();
  }
  RETURN_IF_ERROR(ReadEnvironment());
  const std::vector<char*> rest = absl::ParseCommandLine(argc, argv);
  if (rest.size() > 1) {
    return InvalidArgument("unexpected argument %s: tensord takes only flags; see --help",
                           Quote(rest[1]));
  }
  Options options{.listen = absl::GetFlag(FLAGS_listen),
                  .http_listen = absl::GetFlag(FLAGS_http_listen),
                  .metrics_listen = absl::GetFlag(FLAGS_metrics_listen),
                  .models = absl::GetFlag(FLAGS_models),
                  .check = absl::GetFlag(FLAGS_check),
                  .tls = {.cert = absl::GetFlag(FLAGS_tls_cert),
                          .key = absl::GetFlag(FLAGS_tls_key),
                          .client_ca = absl::GetFlag(FLAGS_tls_client_ca)},
                  .token_file = absl::GetFlag(FLAGS_token_file),
                  .log_level = absl::GetFlag(FLAGS_log_level),
                  .log_format = absl::GetFlag(FLAGS_log_format),
                  .access_log = absl::GetFlag(FLAGS_access_log),
                  .allow_model_control = absl::GetFlag(FLAGS_allow_model_control),
                  .allow_shared_memory = absl::GetFlag(FLAGS_allow_shared_memory),
                  .limits = ReadLimits()};
  RETURN_IF_ERROR(Check(options.limits));
  return options;
}

}  // namespace tensord
