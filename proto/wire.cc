#include "proto/wire.h"

#include <array>
#include <cstddef>
#include <limits>
#include <span>
#include <string_view>
#include <vector>

#include "google/protobuf/arena.h"
#include "google/protobuf/io/zero_copy_stream.h"
#include "kernels/core/status_macros.h"
#include "proto/message_scanner.h"

namespace tensord {
namespace {

using google::protobuf::Message;

// A message up to this size is parsed first and charged afterwards.
constexpr int64_t kSmallMessageBytes = 4096;

// Feeds protobuf a message with splices applied.
class SplicedStream : public google::protobuf::io::ZeroCopyInputStream {
 public:
  SplicedStream(ByteReader message, std::span<const Splice> splices)
      : message_(message), splices_(splices) {}

  bool Next(const void** data, int* size) override {
    last_ = backed_up_ > 0 ? last_.substr(last_.size() - backed_up_) : Advance();
    backed_up_ = 0;
    count_ += std::ssize(last_);
    *data = last_.data();
    *size = static_cast<int>(last_.size());
    return !last_.empty();
  }

  void BackUp(int count) override {
    backed_up_ = count;
    count_ -= count;
  }

  bool Skip(int count) override {
    const void* data = nullptr;
    for (int size = 0; count > 0; count -= size) {
      if (!Next(&data, &size)) return false;
    }
    if (count < 0) BackUp(-count);
    return true;
  }

  int64_t ByteCount() const override { return count_; }

 private:
  std::string_view Advance() {
    if (splices_.empty()) return message_.ReadSome(message_.remaining());
    const Splice& splice = splices_.front();
    const int64_t before = splice.begin - message_.position();
    if (before > 0) return message_.ReadSome(before);
    message_.Skip(splice.end - splice.begin);
    splices_ = splices_.subspan(1);
    return splice.bytes;
  }

  ByteReader message_;
  std::span<const Splice> splices_;
  std::string_view last_;
  int backed_up_ = 0;
  int64_t count_ = 0;
};

std::vector<Piece> PiecesOf(const std::vector<grpc::Slice>& slices) {
  std::vector<Piece> pieces;
  pieces.reserve(slices.size());
  int64_t position = 0;
  for (const grpc::Slice& slice : slices) {
    if (slice.size() == 0) continue;
    pieces.push_back({position, {reinterpret_cast<const char*>(slice.begin()), slice.size()}});
    position += static_cast<int64_t>(slice.size());
  }
  return pieces;
}

absl::Status Malformed(const Message& message) {
  return InvalidArgument("the message is no valid %s, or a text field in it is not UTF-8",
                         message.GetTypeName());
}

}  // namespace

struct ReceivedMessage::State {
  explicit State(const Message& prototype)
      : arena(first_block.data(), first_block.size()), message(prototype.New(&arena)) {}

  absl::Status ParseSmall(const grpc::ByteBuffer& bytes, const AccountPtr& account) {
    grpc::Slice slice;
    if (!bytes.TrySingleSlice(&slice).ok() && !bytes.DumpToSingleSlice(&slice).ok()) {
      return Malformed(*message);
    }
    if (!message->ParseFromArray(slice.begin(), static_cast<int>(slice.size()))) {
      return Malformed(*message);
    }
    if (account == nullptr) return absl::OkStatus();
    const auto used = static_cast<int64_t>(arena.SpaceAllocated() + slice.size());
    ASSIGN_OR_RETURN(charge, MemoryCharge::Make(account, used));
    return absl::OkStatus();
  }

  absl::Status ParseLarge(const grpc::ByteBuffer& bytes, const AccountPtr& account) {
    if (bytes.Length() > std::numeric_limits<int32_t>::max() || !bytes.Dump(&slices).ok()) {
      return Malformed(*message);
    }
    std::vector<Piece> pieces = PiecesOf(slices);
    const ByteReader reader(pieces, 0, static_cast<int64_t>(bytes.Length()));
    const google::protobuf::Descriptor& type = *message->GetDescriptor();

    ASSIGN_OR_RETURN(const MessageSurvey survey, SurveyMessage(type, reader));
    ASSIGN_OR_RETURN(charge, MemoryCharge::Make(account, survey.heap_bytes));
    std::vector<Splice> splices;
    if (survey.has_large_content) {
      ASSIGN_OR_RETURN(splices, SpliceOutContent(type, reader));
    }
    SplicedStream stream(reader, splices);
    if (!message->ParseFromZeroCopyStream(&stream)) return Malformed(*message);

    if (survey.has_large_content) {
      last_owner = bytes;
      payloads = Payloads(std::move(pieces));
    } else {
      slices.clear();
    }
    return absl::OkStatus();
  }

  MemoryCharge charge;
  // Outlives the slices. Freeing one may wake gRPC's memory quota, which in 1.51 crashes outside
  // the execution context that a ByteBuffer's destructor makes and a Slice's does not.
  grpc::ByteBuffer last_owner;
  std::vector<grpc::Slice> slices;
  Payloads payloads;
  alignas(std::max_align_t) std::array<char, 2048> first_block;
  google::protobuf::Arena arena;
  Message* message;
};

ReceivedMessage::ReceivedMessage() = default;
ReceivedMessage::ReceivedMessage(ReceivedMessage&& other) noexcept = default;
ReceivedMessage& ReceivedMessage::operator=(ReceivedMessage&& other) noexcept = default;
ReceivedMessage::~ReceivedMessage() = default;

const Message& ReceivedMessage::message() const { return *state_->message; }
const Payloads& ReceivedMessage::payloads() const { return state_->payloads; }

void ReceivedMessage::CopyTo(Message& copy) const {
  const std::vector<Piece> pieces = PiecesOf(state_->slices);
  if (pieces.empty()) return copy.CopyFrom(message());
  const int64_t size = pieces.back().position + std::ssize(pieces.back().bytes);
  SplicedStream whole(ByteReader(pieces, 0, size), {});
  static_cast<void>(copy.ParseFromZeroCopyStream(&whole));  // These bytes have parsed before.
}

absl::StatusOr<ReceivedMessage> ReceivedMessage::Parse(const Message& prototype,
                                                       const grpc::ByteBuffer& bytes,
                                                       const AccountPtr& account) {
  ReceivedMessage parsed;
  parsed.state_ = std::make_unique<State>(prototype);
  if (bytes.Length() > kSmallMessageBytes) {
    RETURN_IF_ERROR(parsed.state_->ParseLarge(bytes, account));
  } else if (bytes.Length() > 0) {
    RETURN_IF_ERROR(parsed.state_->ParseSmall(bytes, account));
  }
  return parsed;
}

grpc::ByteBuffer Serialize(const google::protobuf::MessageLite& message) {
  const grpc::Slice slice(message.ByteSizeLong());
  (void)message.SerializeWithCachedSizesToArray(const_cast<uint8_t*>(slice.begin()));
  return {&slice, 1};
}

}  // namespace tensord
