#include "proto/byte_reader.h"

#include <algorithm>
#include <cstring>

namespace tensord {

ByteReader::ByteReader(std::span<const Piece> pieces, int64_t begin, int64_t end)
    : position_(begin), end_(end) {
  if (begin == end) return;
  const auto next = std::ranges::upper_bound(pieces, begin, {}, &Piece::position);
  const Piece& piece = next[-1];
  current_ = piece.bytes.substr(begin - piece.position);
  pieces_ = {next, pieces.end()};
}

std::optional<uint64_t> ByteReader::ReadVarint() {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && remaining() > 0; shift += 7) {
    const auto byte = static_cast<uint8_t>(ReadSome(1)[0]);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  return std::nullopt;
}

std::string_view ByteReader::ReadSome(int64_t most) {
  if (current_.empty() && !pieces_.empty()) {
    current_ = pieces_.front().bytes;
    pieces_ = pieces_.subspan(1);
  }
  const std::string_view bytes = current_.substr(0, std::min(most, remaining()));
  current_.remove_prefix(bytes.size());
  position_ += std::ssize(bytes);
  return bytes;
}

void ByteReader::Read(void* target, int64_t bytes) {
  for (int64_t done = 0; done < bytes;) {
    const std::string_view some = ReadSome(bytes - done);
    std::memcpy(static_cast<char*>(target) + done, some.data(), some.size());
    done += std::ssize(some);
  }
}

void ByteReader::Skip(int64_t bytes) {
  if (bytes > std::ssize(current_)) {
    *this = ByteReader(pieces_, position_ + bytes, end_);
  } else {
    current_.remove_prefix(bytes);
    position_ += bytes;
  }
}

}  // namespace tensord
