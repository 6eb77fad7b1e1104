#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/host/sockets.h"
#include "server/options.h"

namespace tensord {

// Puts the parts together and serves.
class Server {
 public:
  // Answers at once, and returns when it is ready: once the models have loaded or failed.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const Options& options);
  ~Server();

  // Turns health to NOT_SERVING, lets calls and sessions finish within the drain timeout, and ends
  // the rest with UNAVAILABLE.
  void Drain();

  int64_t memory_used() const;

 private:
  struct Parts;

  explicit Server(const Options& options);

  void KeepMetrics();
  absl::Status ServeMetrics();
  absl::Status ServeHttp();

  // Gives the address.
  absl::StatusOr<std::string> ServeGrpc();
  void SetReady(bool ready);
  void WarnIfExposed(const ListeningSockets& sockets) const;

  const Options options_;
  std::unique_ptr<Parts> parts_;
};

}  // namespace tensord
