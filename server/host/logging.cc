#include "server/host/logging.h"

#include <grpcpp/grpcpp.h>
#include <spdlog/pattern_formatter.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "kernels/core/status.h"
#include "kernels/core/utf8.h"

// Current versions of gRPC and protobuf log through Abseil. Debian's have hooks of their own.
#if GRPC_CPP_VERSION_MAJOR > 1 || GRPC_CPP_VERSION_MINOR >= 66
#define TENSORD_ABSEIL_LOGS
#include "absl/log/globals.h"
#include "absl/log/initialize.h"
#include "absl/log/log_sink_registry.h"
#else
#include <google/protobuf/stubs/logging.h>
#include <grpc/support/log.h>
#endif

namespace tensord {
namespace {

// %* is EscapedMessage.
constexpr char kTextPattern[] = "%Y-%m-%dT%H:%M:%S.%eZ %l %*";
constexpr char kJsonPattern[] = R"({"time":"%Y-%m-%dT%H:%M:%S.%eZ","level":"%l","message":"%*"})";

class EscapedMessage final : public spdlog::custom_flag_formatter {
 public:
  explicit EscapedMessage(bool json) : json_(json) {}

  void format(const spdlog::details::log_msg& record, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    std::string_view text(record.payload.data(), record.payload.size());
    while (!text.empty()) {
      const Utf8Character character = FirstCharacter(text);
      if (json_ && (text[0] == '"' || text[0] == '\\')) line.push_back('\\');
      if (character.printable()) {
        line.append(text.substr(0, character.length));
      } else {
        line.append(absl::StrFormat("\\u%04x", uint32_t{character.code}));
      }
      text.remove_prefix(character.length);
    }
  }

  std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<EscapedMessage>(json_);
  }

 private:
  bool json_;
};

#ifdef TENSORD_ABSEIL_LOGS

// What a library calls an error, such as a failed handshake, is seldom the server's own. protobuf
// reports each malformed request, which the caller is told of anyway.
class LibrarySink final : public absl::LogSink {
 public:
  void Send(const absl::LogEntry& entry) override {
    const bool routine = entry.log_severity() < absl::LogSeverity::kError ||
                         entry.source_filename().find("protobuf") != std::string_view::npos;
    spdlog::log(entry.log_severity() == absl::LogSeverity::kFatal ? spdlog::level::err
                : routine                                         ? spdlog::level::debug
                                                                  : spdlog::level::warn,
                "grpc: {}", entry.text_message());
  }
};

void CaptureLibraryLogs() {
  absl::InitializeLog();
  absl::SetStderrThreshold(absl::LogSeverityAtLeast::kInfinity);
  static auto* const sink = new LibrarySink;  // Other threads may log while the process exits.
  absl::AddLogSink(sink);
}

#else

// What gRPC calls an error, such as a failed handshake, is seldom the server's own.
void LogFromGrpc(gpr_log_func_args* record) {
  spdlog::log(
      record->severity == GPR_LOG_SEVERITY_ERROR ? spdlog::level::warn : spdlog::level::info,
      "grpc: {}", record->message);
}

// protobuf reports each malformed request, which the caller is told of anyway.
void LogFromProtobuf(google::protobuf::LogLevel level, const char* /*file*/, int /*line*/,
                     const std::string& message) {
  spdlog::log(level == google::protobuf::LOGLEVEL_FATAL ? spdlog::level::err : spdlog::level::debug,
              "protobuf: {}", message);
}

void CaptureLibraryLogs() {
  gpr_set_log_function(LogFromGrpc);
  google::protobuf::SetLogHandler(LogFromProtobuf);
}

#endif

}  // namespace

absl::Status SetUpLogging(std::string_view level, std::string_view format) {
  const std::string level_name = absl::AsciiStrToLower(std::string(level));
  const spdlog::level::level_enum threshold = spdlog::level::from_str(level_name);
  if (threshold == spdlog::level::off && level_name != "off") {
    return InvalidArgument("--log_level must be debug, info, warn, error or off, got %s",
                           Quote(level));
  }
  const std::string format_name = absl::AsciiStrToLower(std::string(format));
  const bool json = format_name == "json";
  if (!json && format_name != "text") {
    return InvalidArgument("--log_format must be text or json, got %s", Quote(format));
  }

  auto formatter = std::make_unique<spdlog::pattern_formatter>(spdlog::pattern_time_type::utc);
  formatter->add_flag<EscapedMessage>('*', json).set_pattern(json ? kJsonPattern : kTextPattern);
  auto logger = std::make_shared<spdlog::logger>("tensord",
                                                 std::make_shared<spdlog::sinks::stderr_sink_mt>());
  logger->set_formatter(std::move(formatter));
  logger->set_level(threshold);
  spdlog::set_default_logger(std::move(logger));
  static std::once_flag once;
  std::call_once(once, CaptureLibraryLogs);
  return absl::OkStatus();
}

}  // namespace tensord
