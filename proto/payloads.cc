#include "proto/payloads.h"

#include <array>
#include <cstring>

namespace tensord {
namespace {

// A position and a size. No message reaches 2 GiB.
using Range = std::array<int32_t, 2>;
static_assert(sizeof(Range) <= Payloads::kReferenceBytes);

}  // namespace

std::string Payloads::MakeReference(int64_t position, int64_t size) {
  const Range range = {static_cast<int32_t>(position), static_cast<int32_t>(size)};
  std::string reference(kReferenceBytes, '\0');
  std::memcpy(reference.data(), range.data(), sizeof(range));
  return reference;
}

ByteReader Payloads::Resolve(const std::string& content) const {
  if (message_.empty() || content.size() != kReferenceBytes) return ByteReader(content);
  Range range;
  std::memcpy(range.data(), content.data(), sizeof(range));
  const auto [position, size] = range;
  return {message_, position, int64_t{position} + size};
}

}  // namespace tensord
