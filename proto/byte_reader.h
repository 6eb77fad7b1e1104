#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace tensord {

// One of the runs of memory in which a message arrived. Never empty.
struct Piece {
  int64_t position;  // Of its first byte in the message.
  std::string_view bytes;
};

// A cursor on bytes that need not be contiguous. It owns nothing, and is cheap to copy.
class ByteReader {
 public:
  ByteReader() = default;
  explicit ByteReader(std::string_view bytes) : current_(bytes), end_(std::ssize(bytes)) {}

  // Requires that the pieces are consecutive and cover [begin, end).
  ByteReader(std::span<const Piece> pieces, int64_t begin, int64_t end);

  int64_t position() const { return position_; }
  int64_t remaining() const { return end_ - position_; }

  // Null if the bytes end first, or if it is longer than ten bytes.
  std::optional<uint64_t> ReadVarint();

  // The next contiguous bytes, up to `most`. Empty only at the end, or if `most` is 0.
  std::string_view ReadSome(int64_t most);

  // These require that `bytes` remain.
  void Read(void* target, int64_t bytes);
  void Skip(int64_t bytes);

 private:
  std::span<const Piece> pieces_;  // Those after `current_`.
  std::string_view current_;       // May reach past `end_`.
  int64_t position_ = 0;
  int64_t end_ = 0;
};

}  // namespace tensord
