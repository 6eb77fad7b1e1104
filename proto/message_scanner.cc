#include "proto/message_scanner.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "google/protobuf/io/coded_stream.h"
#include "proto/payloads.h"
#include "tensord/v1/tensor.pb.h"

namespace tensord {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;
using google::protobuf::io::CodedOutputStream;

enum WireType : uint8_t {
  kVarint = 0,
  kFixed64 = 1,
  kDelimited = 2,
  kStartGroup = 3,
  kEndGroup = 4,
  kFixed32 = 5
};

// Smaller content costs less to copy than to refer to.
constexpr int64_t kLargeContentBytes = 2048;

// What protobuf spends. An array grows by doubling, and an arena keeps the old copies.
constexpr int64_t kGrowth = 4;
constexpr int64_t kFirstArrayBytes = 48;
constexpr int64_t kStringBytes = 96;
constexpr int64_t kMapNodeBytes = 160;
constexpr int64_t kUnknownFieldBytes = 96;

// A splice, and the two pieces that it adds to the parser's input.
constexpr int64_t kSpliceBytes = kGrowth * (sizeof(Splice) + 2 * sizeof(Piece));

int64_t ScalarBytes(const FieldDescriptor& field) {
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_BOOL:
      return 1;
    case FieldDescriptor::CPPTYPE_INT32:
    case FieldDescriptor::CPPTYPE_FLOAT:
      return 4;
    default:
      return 8;
  }
}

WireType WireTypeOf(const FieldDescriptor& field) {
  switch (field.type()) {
    case FieldDescriptor::TYPE_MESSAGE:
    case FieldDescriptor::TYPE_STRING:
    case FieldDescriptor::TYPE_BYTES:
      return kDelimited;
    case FieldDescriptor::TYPE_FLOAT:
    case FieldDescriptor::TYPE_FIXED32:
    case FieldDescriptor::TYPE_SFIXED32:
      return kFixed32;
    case FieldDescriptor::TYPE_DOUBLE:
    case FieldDescriptor::TYPE_FIXED64:
    case FieldDescriptor::TYPE_SFIXED64:
      return kFixed64;
    default:
      return kVarint;
  }
}

bool IsTooDeep(int depth) {
  return depth > google::protobuf::io::CodedInputStream::GetDefaultRecursionLimit();
}

std::string VarintBytes(int64_t value) {
  std::array<uint8_t, 10> bytes;
  return {bytes.data(), CodedOutputStream::WriteVarint64ToArray(value, bytes.data())};
}

class MessageScanner {
 public:
  // Records splices only if `splices` is not null.
  MessageScanner(ByteReader bytes, std::vector<Splice>* splices)
      : bytes_(bytes), splices_(splices) {}

  absl::StatusOr<MessageSurvey> Scan(const Descriptor& type) {
    if (ScanMessage(type, bytes_.position() + bytes_.remaining(), 0)) return survey_;
    return InvalidArgument("the message is no valid %s: see byte %d", type.full_name(),
                           bytes_.position());
  }

 private:
  // Each of these returns false if the bytes are malformed.
  bool ScanMessage(const Descriptor& type, int64_t end, int depth) {
    if (IsTooDeep(depth)) return false;
    survey_.heap_bytes += ObjectBytes(type);
    const FieldDescriptor* previous = nullptr;
    while (bytes_.position() < end) {
      const std::optional<uint32_t> tag = ReadTag();
      if (!tag) return false;
      const auto wire_type = static_cast<WireType>(*tag & 7);
      const FieldDescriptor* field = type.FindFieldByNumber(static_cast<int>(*tag >> 3));
      if (field != nullptr && wire_type != WireTypeOf(*field) &&
          !(wire_type == kDelimited && field->is_packable())) {
        field = nullptr;
      }
      if (field == nullptr) {
        survey_.heap_bytes += kUnknownFieldBytes;
      } else if (field->is_repeated()) {
        survey_.heap_bytes += kGrowth * ScalarBytes(*field);
        if (field != previous) survey_.heap_bytes += kFirstArrayBytes;
      }
      previous = field;
      if (!ScanValue(field, wire_type, end, depth)) return false;
    }
    return bytes_.position() == end;
  }

  // Proto3 has no groups, so one is always unknown, and so is every field in it.
  bool ScanGroup(int64_t end, int depth) {
    if (IsTooDeep(depth)) return false;
    while (bytes_.position() < end) {
      const std::optional<uint32_t> tag = ReadTag();
      if (!tag) return false;
      survey_.heap_bytes += kUnknownFieldBytes;
      const auto wire_type = static_cast<WireType>(*tag & 7);
      if (wire_type == kEndGroup) return true;  // Protobuf checks that the numbers match.
      if (!ScanValue(nullptr, wire_type, end, depth)) return false;
    }
    return false;
  }

  // `field` is null if it is unknown.
  bool ScanValue(const FieldDescriptor* field, WireType wire_type, int64_t end, int depth) {
    switch (wire_type) {
      case kVarint:
        return bytes_.ReadVarint().has_value();
      case kFixed32:
        return Skip(4);
      case kFixed64:
        return Skip(8);
      case kDelimited:
        return ScanDelimited(field, end, depth);
      case kStartGroup:
        return ScanGroup(end, depth + 1);
      default:
        return false;
    }
  }

  bool ScanDelimited(const FieldDescriptor* field, int64_t end, int depth) {
    const int64_t header = bytes_.position();
    const std::optional<uint64_t> declared = bytes_.ReadVarint();
    const int64_t begin = bytes_.position();
    if (!declared || std::cmp_greater(*declared, end - begin)) return false;
    const auto size = static_cast<int64_t>(*declared);

    if ((size >= kLargeContentBytes || size == Payloads::kReferenceBytes) && IsContent(field)) {
      survey_.has_large_content |= size >= kLargeContentBytes;
      survey_.heap_bytes += kStringBytes;
      Replace(header, begin + size,
              VarintBytes(Payloads::kReferenceBytes) + Payloads::MakeReference(begin, size));
      return Skip(size);
    }
    if (field != nullptr && field->type() == FieldDescriptor::TYPE_MESSAGE) {
      const int64_t removed_before = removed_;
      if (!ScanMessage(*field->message_type(), begin + size, depth + 1)) return false;
      const int64_t removed = removed_ - removed_before;
      if (removed > 0) Replace(header, begin, VarintBytes(size - removed));
      return true;
    }
    if (field != nullptr && field->is_packable()) {
      survey_.heap_bytes += kGrowth * ScalarBytes(*field) * CountPacked(*field, size);
    } else {
      survey_.heap_bytes += kStringBytes + 2 * size;  // A long string grows by doubling too.
    }
    return Skip(size);
  }

  int64_t CountPacked(const FieldDescriptor& field, int64_t size) const {
    if (WireTypeOf(field) != kVarint) return size / ScalarBytes(field);
    int64_t count = 0;
    for (ByteReader reader = bytes_; size > 0;) {
      const std::string_view some = reader.ReadSome(size);
      count += std::ranges::count_if(some, [](char byte) { return (byte & 0x80) == 0; });
      size -= std::ssize(some);
    }
    return count;
  }

  // A longer tag could name one field here and another in protobuf's parser.
  std::optional<uint32_t> ReadTag() {
    const std::optional<uint64_t> tag = bytes_.ReadVarint();
    if (!tag || !std::in_range<uint32_t>(*tag)) return std::nullopt;
    return static_cast<uint32_t>(*tag);
  }

  bool Skip(int64_t size) {
    if (size > bytes_.remaining()) return false;
    bytes_.Skip(size);
    return true;
  }

  // Requires that `bytes` are no longer than what they replace.
  void Replace(int64_t begin, int64_t end, std::string bytes) {
    survey_.heap_bytes += kSpliceBytes;
    removed_ += end - begin - std::ssize(bytes);
    if (splices_ != nullptr) splices_->push_back({begin, end, std::move(bytes)});
  }

  int64_t ObjectBytes(const Descriptor& type) {
    const auto [entry, is_new] = object_bytes_.try_emplace(&type);
    if (is_new) entry->second = MeasureObject(type);
    return entry->second;
  }

  // A map's node holds a key and a value even where the entry leaves them out.
  static int64_t MeasureObject(const Descriptor& type) {
    if (type.map_key() != nullptr) {
      const Descriptor* value = type.map_value()->message_type();
      return kMapNodeBytes + kStringBytes + (value ? MeasureObject(*value) : kStringBytes);
    }
    auto* factory = google::protobuf::MessageFactory::generated_factory();
    return static_cast<int64_t>(factory->GetPrototype(&type)->SpaceUsedLong()) + kFirstArrayBytes;
  }

  // In a message of any type.
  static bool IsContent(const FieldDescriptor* field) {
    return field != nullptr && field->type() == FieldDescriptor::TYPE_BYTES &&
           (field->name() == "tensor_content" || field->name() == "raw_input_contents");
  }

  ByteReader bytes_;
  std::vector<Splice>* const splices_;
  MessageSurvey survey_;
  int64_t removed_ = 0;
  absl::flat_hash_map<const Descriptor*, int64_t> object_bytes_;
};

}  // namespace

absl::StatusOr<MessageSurvey> SurveyMessage(const Descriptor& type, ByteReader bytes) {
  return MessageScanner(bytes, nullptr).Scan(type);
}

absl::StatusOr<std::vector<Splice>> SpliceOutContent(const Descriptor& type, ByteReader bytes) {
  std::vector<Splice> splices;
  const absl::StatusOr<MessageSurvey> survey = MessageScanner(bytes, &splices).Scan(type);
  if (!survey.ok()) return survey.status();
  std::ranges::sort(splices, {}, &Splice::begin);
  return splices;
}

}  // namespace tensord
