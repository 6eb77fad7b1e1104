#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <vector>

namespace tensord::testing {

// A real tensord, in a child process that ends with this object. Failing to start one ends the test
// program.
class ServerProcess {
 public:
  // Returns once it is listening: on a free port of 127.0.0.1, unless a flag says otherwise.
  explicit ServerProcess(const std::vector<std::string>& flags = {});
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;

  // Fails the test if the server has crashed.
  ~ServerProcess();

  const std::string& address() const { return address_; }
  pid_t pid() const { return pid_; }

  // All that it has printed.
  std::string Log() const;

  // Sends `signal` and waits. Returns the exit code, or minus the signal that ended the server.
  int Stop(int signal = SIGTERM);

 private:
  pid_t pid_ = 0;  // Zero once it has been waited for.
  std::filesystem::path log_path_;
  std::string address_;
};

}  // namespace tensord::testing
