// A whole server in a fuzzer's process.

#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "grpcpp/channel.h"
#include "server/server.h"

namespace tensord::testing {

[[noreturn]] void Die(const std::string& reason);

// Does nothing unless `corpus` is a folder.
void WriteSeeds(const std::filesystem::path& corpus, const std::vector<std::string>& seeds);

class FuzzedServer {
 public:
  explicit FuzzedServer(const std::string& models);

  // Each aborts on an answer that no request should get.
  void Call(const char* path, std::string_view request);
  void SendHttp(std::string_view bytes) const;

  int64_t memory_used() const { return server_->memory_used(); }

 private:
  std::string http_path_;
  std::unique_ptr<Server> server_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace tensord::testing
