// What the server is started with. flags.cc describes each setting.

#pragma once

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "server/host/tls.h"

namespace tensord {

struct Limits {
  int workers = 0;
  int64_t memory_limit = 0;
  int64_t max_request_size = 0;
  int64_t session_memory_limit = 0;  // kNoCap for a share of what is free.
  int max_connections = 0;
  int max_queued_calls = 0;
  absl::Duration queue_timeout;
  absl::Duration stall_timeout;
  absl::Duration session_idle_timeout;
  absl::Duration max_connection_age;
  absl::Duration drain_delay;
  absl::Duration drain_timeout;
};

struct Options {
  std::string listen;
  std::string http_listen;
  std::string metrics_listen;
  std::string models;
  std::string check;  // A model to describe, instead of serving.
  TlsFiles tls;
  std::string token_file;
  std::string log_level;
  std::string log_format;
  bool access_log = false;
  bool allow_model_control = false;
  bool allow_shared_memory = false;
  Limits limits;

  // False where the server shares its process, whose size then says nothing about the calls.
  bool guard_process = true;
};

}  // namespace tensord
