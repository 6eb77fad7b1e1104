// One HTTP request and its response, without the library that carries them.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kernels/core/tensor.h"

namespace tensord::http {

inline constexpr char kJsonType[] = "application/json";
inline constexpr char kMetricsType[] = "text/plain; version=0.0.4; charset=utf-8";

struct Response {
  int status = 200;
  std::string content_type = kJsonType;
  std::vector<std::pair<std::string, std::string>> headers = {};

  // The body: the bytes of each tensor, and then the text.
  std::vector<Tensor> pieces = {};
  std::string text = "";
};

// Thread-safe. It is over once it has been answered.
class Exchange {
 public:
  // Is told on the server's thread.
  class Observer {
   public:
    virtual ~Observer() = default;

    // After ReadBody. An error ends the reading.
    virtual absl::Status OnBody(std::string_view part) = 0;
    virtual void OnBodyEnd(absl::Status status) = 0;

    virtual void OnPeerGone() = 0;

    // After Respond, and last: the response has been written, or never will be.
    virtual void OnDone() = 0;
  };

  virtual ~Exchange() = default;

  virtual std::string_view verb() const = 0;
  virtual std::string_view path() const = 0;  // Still escaped, and without the query.
  virtual std::optional<std::string_view> Header(std::string_view name) const = 0;
  virtual std::optional<uint64_t> body_bytes() const = 0;  // Unknown if it comes in chunks.
  virtual std::string PeerAddress() const = 0;

  // Only while the server is handing the exchange over.
  virtual void Observe(Observer& observer) = 0;

  virtual void ReadBody() = 0;

  // Makes a read that is under way fail.
  virtual void Respond(Response response) = 0;
  virtual void Sever() = 0;
};

}  // namespace tensord::http
