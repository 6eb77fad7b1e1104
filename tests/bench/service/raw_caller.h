#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "grpcpp/channel.h"
#include "grpcpp/support/byte_buffer.h"

namespace tensord::bench {

// Sends bytes and counts those that come back, so it is the same client to tensord and to the echo.
// A failed call ends the program.
class RawCaller {
 public:
  explicit RawCaller(const std::string& address);

  // One Execute. Returns the bytes of the reply.
  int64_t Execute(const grpc::ByteBuffer& request) const;

  // Keeps `callers` calls in flight until `calls` are done. Returns each one's time in seconds.
  std::vector<double> ExecuteConcurrently(const grpc::ByteBuffer& request, int callers,
                                          int calls) const;

  // Streams `count` copies of `chunk` to the echo, and reads them back meanwhile.
  void EchoChunks(const grpc::ByteBuffer& chunk, int count) const;

 private:
  std::shared_ptr<grpc::Channel> channel_;
};

double Now();

}  // namespace tensord::bench
