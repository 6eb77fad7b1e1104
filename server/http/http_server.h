#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "server/host/acceptor.h"
#include "server/host/tls.h"
#include "server/http/exchange.h"

namespace tensord::http {

// HTTP/1.1 with keep-alive, on one thread for all connections.
class HttpServer {
 public:
  using Clock = std::chrono::steady_clock;

  struct Options {
    const Certificates* certificates = nullptr;  // Null for plaintext.
    Clock::duration header_timeout{};            // From the first byte of a request.
    Clock::duration idle_timeout{};
    Clock::duration max_age{};  // A response after it is the connection's last.

    // Gets each request once its header has come, on the server's thread.
    std::function<void(std::shared_ptr<Exchange>)> serve;
  };

  HttpServer(Options options, ListeningSockets sockets, DescriptorRange range);

  // Severs what is left, and waits until that has been answered.
  ~HttpServer();

  // As Acceptor::connections.
  int connections() const;

  // Takes no more connections, and closes each after its next response, or soon if it is idle.
  void Drain();

  // Whether the last connection closed before `deadline`.
  bool AwaitClosed(Clock::time_point deadline);

 private:
  class Connection;
  struct Shared;

  const std::unique_ptr<Shared> shared_;
  Acceptor acceptor_;
};

}  // namespace tensord::http
