// The bytes of requests and responses, and their compression.

#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/core/run_context.h"
#include "server/http/exchange.h"

namespace tensord::http {

// A request's body in one piece, which is charged as it grows.
class Body {
 public:
  Body() = default;
  Body(AccountPtr account, int64_t limit) : account_(std::move(account)), limit_(limit) {}

  absl::Status Reserve(int64_t bytes);
  absl::Status Append(std::string_view part);

  std::string_view bytes() const;
  int64_t capacity() const { return buffer_ != nullptr ? buffer_->size() : 0; }

  // Undoes gzip or deflate, within the same limit.
  absl::StatusOr<Body> Inflate(const Environment& environment) const;

 private:
  AccountPtr account_;
  int64_t limit_ = 0;
  BufferPtr buffer_;
  int64_t size_ = 0;
};

enum class Coding : uint8_t { kIdentity, kGzip, kDeflate };

// From the value of Content-Encoding, and of Accept-Encoding.
absl::StatusOr<Coding> ContentCoding(std::string_view header);
Coding AcceptedCoding(std::string_view header);

// Moves a response's text into its pieces, where the budget counts it.
absl::Status SettleText(Response& response, const AccountPtr& account);

absl::Status Compress(Response& response, Coding coding, const Environment& environment);

}  // namespace tensord::http
