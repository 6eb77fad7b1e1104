#include "client/cli/output_files.h"

#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <system_error>

#include "client/cpp/read_file.h"
#include "kernels/core/status_macros.h"

namespace tensord::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array kEndingSignals = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

std::atomic<int> held_signal = 0;

void HoldSignal(int signal) { held_signal = signal; }

// Leaves alone the signals that are ignored.
void HandleEndingSignals(void (*handler)(int)) {
  for (int signal : kEndingSignals) {
    if (std::signal(signal, handler) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

absl::Status SystemError() { return InvalidArgument("%s", std::strerror(errno)); }

}  // namespace

OutputFiles::~OutputFiles() {
  if (drafts_.empty()) return;
  std::error_code ignored;
  for (const Draft& draft : drafts_) fs::remove(draft.temporary, ignored);
  HandleEndingSignals(SIG_DFL);
  if (held_signal != 0) std::raise(held_signal);
}

absl::Status OutputFiles::Write(const std::string& path,
                                absl::FunctionRef<absl::Status(std::FILE*)> write) {
  std::error_code error;
  const fs::file_status existing = fs::status(path, error);
  File file;
  if (fs::exists(existing) && !fs::is_regular_file(existing)) {
    file.reset(std::fopen(path.c_str(), "wb"));
  } else {
    const fs::path target = fs::weakly_canonical(path, error);
    if (error) return InvalidArgument("%s", error.message());
    const fs::path temporary =
        target.parent_path() / absl::StrFormat(".tensorctl-%d-%d", getpid(), drafts_.size());
    HandleEndingSignals(HoldSignal);
    drafts_.push_back({temporary, target});
    file.reset(std::fopen(temporary.c_str(), "wbx"));
    if (file && fs::exists(existing)) fs::permissions(temporary, existing.permissions(), error);
  }
  if (file == nullptr) return SystemError();
  RETURN_IF_ERROR(write(file.get()));
  RETURN_IF_ERROR(CheckWritten(file.get()));
  return std::fclose(file.release()) == 0 ? absl::OkStatus() : SystemError();
}

absl::Status OutputFiles::Commit() {
  if (held_signal != 0) return absl::CancelledError("interrupted");
  for (const Draft& draft : drafts_) {
    std::error_code error;
    fs::rename(draft.temporary, draft.target, error);
    if (error) return InvalidArgument("%s: %s", draft.target.string(), error.message());
  }
  return absl::OkStatus();
}

absl::Status CheckWritten(std::FILE* file) {
  return std::fflush(file) == 0 && std::ferror(file) == 0 ? absl::OkStatus() : SystemError();
}

}  // namespace tensord::cli
