#include "server/host/sockets.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <memory>
#include <set>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "kernels/core/status.h"

namespace tensord {
namespace {

constexpr std::string_view kUnixScheme = "unix:";
constexpr int kSocketType = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

absl::Status CannotListen(std::string_view flag, std::string_view address, const char* reason) {
  return Unavailable("%s: cannot listen on %s: %s", flag, address, reason);
}

const char* Reason(int error) {
  return error == EADDRINUSE ? "the address is in use" : std::strerror(error);
}

// Leaves the cause of a failure in errno.
Descriptor Bind(const sockaddr* name, socklen_t size) {
  Descriptor bound(socket(name->sa_family, kSocketType, 0));
  if (!bound.valid()) return bound;
  const int yes = 1;
  const int no = 0;
  setsockopt(bound.get(), SOL_SOCKET, SO_REUSEADDR, &yes, sizeof(yes));
  setsockopt(bound.get(), IPPROTO_IPV6, IPV6_V6ONLY, &no, sizeof(no));
  const bool listening = bind(bound.get(), name, size) == 0 && listen(bound.get(), SOMAXCONN) == 0;
  return listening ? std::move(bound) : Descriptor();
}

absl::StatusOr<ListeningSockets> ListenOnPath(std::string_view flag, std::string_view address) {
  std::string_view path = address.substr(kUnixScheme.size());
  if (path.starts_with("///")) path.remove_prefix(2);
  sockaddr_un name{.sun_family = AF_UNIX};
  if (path.empty() || path.size() >= sizeof(name.sun_path)) {
    return InvalidArgument("%s needs a socket path of 1 to %d bytes, got %s", flag,
                           sizeof(name.sun_path) - 1, Quote(path));
  }
  path.copy(name.sun_path, path.size());
  const auto* const generic = reinterpret_cast<const sockaddr*>(&name);

  // A server that was killed leaves its socket's file behind.
  const Descriptor probe(socket(AF_UNIX, kSocketType, 0));
  std::error_code ignored;
  if (connect(probe.get(), generic, sizeof(name)) != 0 && errno == ECONNREFUSED &&
      std::filesystem::is_socket(path, ignored)) {
    unlink(name.sun_path);
  }
  ListeningSockets result{.address = std::string(address), .path = std::string(path)};
  if (!result.sockets.emplace_back(Bind(generic, sizeof(name))).valid()) {
    return CannotListen(flag, address, Reason(errno));
  }
  return result;
}

in_port_t& PortOf(sockaddr* name) {
  return name->sa_family == AF_INET ? reinterpret_cast<sockaddr_in*>(name)->sin_port
                                    : reinterpret_cast<sockaddr_in6*>(name)->sin6_port;
}

bool IsLoopback(const sockaddr* name) {
  if (name->sa_family == AF_INET6) {
    return IN6_IS_ADDR_LOOPBACK(&reinterpret_cast<const sockaddr_in6*>(name)->sin6_addr);
  }
  return ntohl(reinterpret_cast<const sockaddr_in*>(name)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
}

absl::StatusOr<ListeningSockets> ListenOnPort(std::string_view flag, std::string_view address,
                                              std::string_view host, uint16_t port) {
  std::string bare(host.starts_with('[') && host.ends_with(']') ? host.substr(1, host.size() - 2)
                                                                : host);
  // An IPv6 socket takes IPv4 too, where the machine has IPv6 at all.
  if (bare == "0.0.0.0" || bare == "::") {
    bare = Descriptor(socket(AF_INET6, kSocketType, 0)).valid() ? "::" : "0.0.0.0";
  }
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(bare.c_str(), "0", &hints, &first); error != 0) {
    return CannotListen(flag, address, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, freeaddrinfo);

  ListeningSockets result;
  std::set<std::string> seen;  // A hosts file may list an address twice.
  for (addrinfo* found = first; found != nullptr; found = found->ai_next) {
    if (!seen.emplace(reinterpret_cast<char*>(found->ai_addr), found->ai_addrlen).second) continue;
    PortOf(found->ai_addr) = htons(port);
    Descriptor bound = Bind(found->ai_addr, found->ai_addrlen);
    if (!bound.valid()) {
      if (errno == EADDRNOTAVAIL || errno == EAFNOSUPPORT) continue;
      return CannotListen(flag, address, Reason(errno));
    }
    getsockname(bound.get(), found->ai_addr, &found->ai_addrlen);
    port = ntohs(PortOf(found->ai_addr));
    result.local = result.local && IsLoopback(found->ai_addr);
    result.sockets.push_back(std::move(bound));
  }
  if (result.sockets.empty()) return CannotListen(flag, address, "the host is not this machine");
  result.address = absl::StrFormat("%s:%d", host, port);
  return result;
}

}  // namespace

absl::StatusOr<ListeningSockets> Listen(std::string_view flag, std::string_view address) {
  if (address.starts_with(kUnixScheme)) return ListenOnPath(flag, address);
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon == 0 || colon == std::string_view::npos ||
      !absl::SimpleAtoi(ToAbsl(address.substr(colon + 1)), &port) || port > UINT16_MAX) {
    return InvalidArgument("%s must be HOST:PORT or unix:PATH, got %s", flag, Quote(address));
  }
  return ListenOnPort(flag, address, address.substr(0, colon), static_cast<uint16_t>(port));
}

std::string PeerOf(int socket) {
  sockaddr_storage peer{};
  socklen_t size = sizeof(peer);
  auto* const address = reinterpret_cast<sockaddr*>(&peer);
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  if (getpeername(socket, address, &size) != 0) return "";
  if (peer.ss_family == AF_UNIX) return "unix";
  getnameinfo(address, size, host.data(), host.size(), port.data(), port.size(),
              NI_NUMERICHOST | NI_NUMERICSERV);
  return peer.ss_family == AF_INET6 ? absl::StrFormat("[%s]:%s", host.data(), port.data())
                                    : absl::StrFormat("%s:%s", host.data(), port.data());
}

}  // namespace tensord
