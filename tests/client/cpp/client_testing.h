#pragma once

#include <unistd.h>

#include <filesystem>
#include <string>

#include "client/cpp/client.h"
#include "tests/support/server_process.h"
#include "tests/support/tensor_testing.h"

namespace tensord::testing {

inline client::Client ClientOf(const ServerProcess& server) {
  return ValueOf(client::Client::Create({.address = server.address()}));
}

// An empty folder that is removed with this object. There is one at a time.
struct ScratchFolder {
  ScratchFolder() { std::filesystem::create_directory(path); }
  ~ScratchFolder() { std::filesystem::remove_all(path); }

  const std::string path =
      std::filesystem::temp_directory_path() / ("tensord-client-" + std::to_string(getpid()));
};

}  // namespace tensord::testing
