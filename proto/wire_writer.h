#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "grpcpp/support/byte_buffer.h"
#include "kernels/core/tensor.h"
#include "tensord/v1/compute.pb.h"

namespace tensord {

// The most that the values of one chunk take, serialized, unless it is a single string.
inline constexpr int64_t kChunkBytes = int64_t{1} << 20;

// The end of the chunk of `tensor` that starts at element `begin`.
int64_t ChunkEnd(const Tensor& tensor, int64_t begin, v1::Encoding encoding,
                 int64_t max_bytes = kChunkBytes);

// Serializes a message field by field. Large values are not copied: the result's slices keep their
// tensors' buffers alive.
class WireWriter {
 public:
  WireWriter() { bytes_.reserve(256); }

  // Leaves out a zero, as proto3 does.
  void WriteInteger(int field, uint64_t value);
  void WriteString(int field, std::string_view value);

  // As WriteString, for bytes that `owner` keeps alive. Long ones are lent.
  void WriteOwned(int field, std::string_view value, const BufferPtr& owner);

  // The bytes of `tensor`, which are lent however much more its buffer holds.
  void WriteWhole(int field, const Tensor& tensor);

  // All the fields of `message`, as fields of the open message.
  void WriteFields(const google::protobuf::MessageLite& message);

  // What is written between these is the message in `field`.
  void Open(int field);
  void Close();

  void WriteMessage(int field, const google::protobuf::MessageLite& message);

  // These write fields of a TensorProto: its dtype and shape, and its elements [begin, end).
  void WriteSpec(const TensorSpec& spec);
  void WriteValues(const Tensor& tensor, int64_t begin, int64_t end, v1::Encoding encoding);

  // A whole TensorProto, raw.
  void WriteTensor(int field, const Tensor& tensor);

  // An entry of a map<string, TensorProto>.
  void WriteNamedTensor(int field, std::string_view name, const Tensor& tensor);

  // The bytes so far.
  int64_t size() const { return std::ssize(bytes_) + borrowed_bytes_; }

  // Requires that no message is open. Leaves the writer empty.
  grpc::ByteBuffer Finish();

 private:
  struct Loan {
    int64_t position;  // In `bytes_`.
    grpc::Slice slice;
  };
  struct OpenMessage {
    int64_t position;  // Of its first field in `bytes_`.
    int64_t size_before;
    size_t loans_before;
  };

  void WriteSlice(int field, grpc::Slice slice);
  void WriteVarint(uint64_t value);
  void WriteLengthHeader(int field, int64_t length);

  std::string bytes_;
  std::vector<Loan> loans_;
  int64_t borrowed_bytes_ = 0;
  absl::InlinedVector<OpenMessage, 6> open_;
};

}  // namespace tensord
