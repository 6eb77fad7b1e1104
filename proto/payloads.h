#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "proto/byte_reader.h"

namespace tensord {

// The `tensor_content` and `raw_input_contents` fields that were left where they arrived when a
// message was parsed. In the parsed message a reference stands for each.
//
// A reference is known by its length alone. Nobody can forge one, because content of just that
// length is always left out too, and so replaced by a reference to itself.
class Payloads {
 public:
  static constexpr int64_t kReferenceBytes = 11;

  // For `size` bytes at `position` in the message.
  static std::string MakeReference(int64_t position, int64_t size);

  // For a message that was parsed whole.
  Payloads() = default;
  explicit Payloads(std::vector<Piece> message) : message_(std::move(message)) {}

  // The bytes that a `tensor_content` of this message holds or stands for.
  ByteReader Resolve(const std::string& content) const;

 private:
  std::vector<Piece> message_;
};

}  // namespace tensord
