#include "tests/fuzz/fuzzed_server.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <iostream>

#include "grpcpp/create_channel.h"
#include "proto/blocking_stream.h"

namespace tensord::testing {

void Die(const std::string& reason) {
  std::cerr << reason << '\n';
  std::abort();
}

void WriteSeeds(const std::filesystem::path& corpus, const std::vector<std::string>& seeds) {
  for (size_t i = 0; i < seeds.size() && std::filesystem::is_directory(corpus); ++i) {
    std::ofstream(corpus / ("seed-" + std::to_string(i)), std::ios::binary) << seeds[i];
  }
}

FuzzedServer::FuzzedServer(const std::string& models) {
  const std::string path = "/tmp/tensord-fuzz-" + std::to_string(getpid());
  http_path_ = path + "-http";
  const absl::Duration long_time = absl::Hours(24);
  const Limits limits{.workers = 2,
                      .memory_limit = 32 << 20,
                      .max_request_size = 1 << 20,
                      .session_memory_limit = 16 << 20,
                      .max_connections = 16,
                      .max_queued_calls = 1,
                      .stall_timeout = long_time,
                      .session_idle_timeout = long_time,
                      .max_connection_age = long_time};
  // Under a sanitizer the resident size says nothing about the calls.
  server_ = Server::Start({.listen = "unix:" + path,
                           .http_listen = "unix:" + http_path_,
                           .models = models,
                           .limits = limits,
                           .guard_process = false})
                .value();
  channel_ = grpc::CreateChannel("unix:" + path, grpc::InsecureChannelCredentials());
}

void FuzzedServer::Call(const char* path, std::string_view request) {
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + std::chrono::milliseconds(100));
  BlockingStream stream(channel_, context, path);
  const grpc::Slice bytes(request.data(), request.size());
  stream.WriteLast(grpc::ByteBuffer(&bytes, 1));
  grpc::ByteBuffer reply;
  while (stream.Read(reply)) {
  }
  const grpc::StatusCode code = stream.Finish().error_code();
  // The server's timer may end a late call before the client's does, which shows as CANCELLED.
  if (code != grpc::OK && code != grpc::INVALID_ARGUMENT && code != grpc::NOT_FOUND &&
      code != grpc::RESOURCE_EXHAUSTED && code != grpc::DEADLINE_EXCEEDED &&
      code != grpc::CANCELLED && code != grpc::FAILED_PRECONDITION) {
    Die("unexpected status " + std::to_string(code));
  }
}

void FuzzedServer::SendHttp(std::string_view bytes) const {
  constexpr int kPatienceMs = 30;
  const Descriptor peer(socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address = {.sun_family = AF_UNIX};
  http_path_.copy(address.sun_path, sizeof(address.sun_path) - 1);
  if (connect(peer.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0)
    Die("the HTTP door is shut");
  send(peer.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  pollfd answered = {peer.get(), POLLIN, 0};
  std::string start(12, '\0');
  if (poll(&answered, 1, kPatienceMs) == 1 && read(peer.get(), start.data(), start.size()) > 0 &&
      start == "HTTP/1.1 500") {
    Die("an internal error");
  }
}

}  // namespace tensord::testing
