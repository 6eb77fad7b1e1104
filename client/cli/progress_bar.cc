#include "client/cli/progress_bar.h"

#include <unistd.h>

#include <cstdio>
#include <string>
#include <utility>

#include "kernels/core/status.h"

namespace tensord::cli {
namespace {

constexpr int64_t kLongTransferBytes = int64_t{16} << 20;
constexpr std::chrono::milliseconds kRedrawInterval(100);
constexpr int kBarWidth = 30;
constexpr char kEraseLine[] = "\r\x1b[K";

}  // namespace

client::CallOptions ProgressBar::Watch(client::CallOptions options) {
  if (isatty(STDERR_FILENO) != 0) {
    options.on_progress = [this](const client::Progress& progress) { Show(progress); };
  }
  return options;
}

void ProgressBar::Erase() {
  if (std::exchange(visible_, false)) std::fputs(kEraseLine, stderr);
}

void ProgressBar::Show(const client::Progress& progress) {
  if (progress.total_bytes < kLongTransferBytes || progress.bytes == progress.total_bytes) {
    return Erase();
  }
  const auto now = std::chrono::steady_clock::now();
  if (visible_ && now - drawn_at_ < kRedrawInterval) return;
  visible_ = true;
  drawn_at_ = now;
  const std::string bar(progress.bytes * kBarWidth / progress.total_bytes, '#');
  absl::FPrintF(stderr, "%s%s [%-*s] %s of %s", kEraseLine,
                progress.sending ? "sending" : "receiving", kBarWidth, bar,
                FormatBytes(progress.bytes), FormatBytes(progress.total_bytes));
}

}  // namespace tensord::cli
