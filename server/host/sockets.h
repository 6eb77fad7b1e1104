// Listening sockets, from an address as a flag gives it.

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "server/host/descriptor.h"

namespace tensord {

struct ListeningSockets {
  std::vector<Descriptor> sockets;  // They do not block.
  std::string address;              // With the port that was bound.
  std::string path;                 // Of a Unix socket's file, else empty.
  bool local = true;                // Whether only this machine can connect.
};

// `address` is HOST:PORT or unix:PATH. Binds each address of this machine that HOST has; 0.0.0.0
// and [::] both mean every one. Port 0 picks a free port. Errors name `flag`.
absl::StatusOr<ListeningSockets> Listen(std::string_view flag, std::string_view address);

// HOST:PORT of the other end of a connection, or "unix".
std::string PeerOf(int socket);

}  // namespace tensord
