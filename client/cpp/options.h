#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>

namespace tensord::client {

// The files are PEM, and are read once.
struct TlsOptions {
  std::string ca_file;      // Who may sign the server's certificate. Empty: the system's list.
  std::string cert_file;    // A client certificate, for a server that asks for one.
  std::string key_file;     // Its key.
  std::string server_name;  // The name in the server's certificate, if the address has another.
};

struct ClientOptions {
  // "HOST:PORT", "unix:PATH" or any other gRPC target. Calls take turns among all the addresses of
  // a name. Empty: TENSORD_ADDRESS, else localhost:50051.
  std::string address;

  std::optional<TlsOptions> tls;  // None: plain text.
  std::string token;

  // How often a call is sent before its failure is final. Only failures that another replica or a
  // later moment may not have are tried again.
  int max_attempts = 8;
};

// How far one transfer has come: a request, or a tensor. The characters of strings are not counted.
struct Progress {
  bool sending;
  int64_t bytes;
  int64_t total_bytes;
};

struct CallOptions {
  // For the whole call with all its attempts, or for the whole life of a session.
  std::optional<std::chrono::nanoseconds> timeout;

  // A stop request, from any thread, ends the call or the session with CANCELLED.
  std::stop_token stop;

  // Called on the calling thread.
  std::function<void(const Progress&)> on_progress;
};

}  // namespace tensord::client
