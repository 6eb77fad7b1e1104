#pragma once

#include <chrono>

#include "client/cpp/options.h"

namespace tensord::cli {

// Shows long transfers on standard error, if that is a terminal.
class ProgressBar {
 public:
  ProgressBar() = default;
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { Erase(); }

  // `options`, reporting to this bar.
  client::CallOptions Watch(client::CallOptions options);

  void Erase();

 private:
  void Show(const client::Progress& progress);

  bool visible_ = false;
  std::chrono::steady_clock::time_point drawn_at_;
};

}  // namespace tensord::cli
