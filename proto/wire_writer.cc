#include "proto/wire_writer.h"

#include <algorithm>
#include <array>
#include <span>
#include <type_traits>
#include <utility>

#include "google/protobuf/io/coded_stream.h"
#include "proto/spec_codec.h"
#include "proto/tensor_values.h"

namespace tensord {
namespace {

using google::protobuf::io::CodedOutputStream;
using v1::TensorProto;

// Less than this is copied: a slice of its own would cost more.
constexpr int64_t kSmallestLoan = 2048;

constexpr int kMaxVarintBytes = 10;
constexpr int kDelimitedWireType = 2;
constexpr int kMapKeyField = 1;
constexpr int kMapValueField = 2;

// gRPC cannot be made to let go of a message that its peer does not read. So a chunk of a large
// result is copied, or a caller that stops would hold all of it.
bool WouldPinMore(std::string_view part, const Buffer& owner) {
  const int64_t whole = owner.size() + (owner.characters() ? owner.characters()->size() : 0);
  return owner.account() != nullptr && whole - std::ssize(part) > 4 * kChunkBytes;
}

grpc::Slice Lend(std::string_view value, const BufferPtr& owner) {
  const auto release = [](void* kept) { delete static_cast<BufferPtr*>(kept); };
  return {const_cast<char*>(value.data()), value.size(), release, new BufferPtr(owner)};
}

// Whether the typed field of `dtype` is serialized as varints. Other numbers are the same bytes
// there as in `tensor_content`.
bool UsesVarints(DType dtype, v1::Encoding encoding) {
  return encoding != v1::ENCODING_RAW &&
         (kIntegers.contains(dtype) || dtype == DType::kUint64 || ElementBytes(dtype) == 2);
}

template <class T>
uint8_t* WriteVarints(const Tensor& tensor, int64_t begin, int64_t end, uint8_t* next) {
  for (const T value : tensor.values<T>().subspan(begin, end - begin)) {
    next = CodedOutputStream::WriteVarint64ToArray(static_cast<uint64_t>(value), next);
  }
  return next;
}

}  // namespace

int64_t ChunkEnd(const Tensor& tensor, int64_t begin, v1::Encoding encoding, int64_t max_bytes) {
  const DType dtype = tensor.dtype();
  if (dtype != DType::kString) {
    const int64_t size = UsesVarints(dtype, encoding) ? kMaxVarintBytes : ElementBytes(dtype);
    return std::min(tensor.num_elements(), begin + std::max<int64_t>(1, max_bytes / size));
  }
  int64_t end = begin;
  for (int64_t bytes = 0; end < tensor.num_elements(); ++end) {
    const size_t length = tensor.data<StringElement>()[end].size();
    bytes += static_cast<int64_t>(1 + CodedOutputStream::VarintSize64(length) + length);
    if (bytes > max_bytes && end > begin) break;
  }
  return end;
}

void WireWriter::WriteVarint(uint64_t value) {
  for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<char>(value | 0x80));
  bytes_.push_back(static_cast<char>(value));
}

void WireWriter::WriteLengthHeader(int field, int64_t length) {
  WriteVarint(field << 3 | kDelimitedWireType);
  WriteVarint(length);
}

void WireWriter::WriteInteger(int field, uint64_t value) {
  if (value == 0) return;
  WriteVarint(field << 3);
  WriteVarint(value);
}

void WireWriter::WriteString(int field, std::string_view value) {
  WriteLengthHeader(field, std::ssize(value));
  bytes_.append(value);
}

void WireWriter::WriteOwned(int field, std::string_view value, const BufferPtr& owner) {
  if (std::ssize(value) < kSmallestLoan) return WriteString(field, value);
  WriteSlice(field, WouldPinMore(value, *owner) ? grpc::Slice(value.data(), value.size())
                                                : Lend(value, owner));
}

void WireWriter::WriteWhole(int field, const Tensor& tensor) {
  WriteSlice(field,
             Lend({tensor.data<char>(), static_cast<size_t>(tensor.bytes())}, tensor.buffer()));
}

void WireWriter::WriteSlice(int field, grpc::Slice slice) {
  const auto size = static_cast<int64_t>(slice.size());
  WriteLengthHeader(field, size);
  loans_.push_back({std::ssize(bytes_), std::move(slice)});
  borrowed_bytes_ += size;
}

void WireWriter::WriteFields(const google::protobuf::MessageLite& message) {
  (void)message.AppendPartialToString(&bytes_);
}

void WireWriter::Open(int field) {
  WriteLengthHeader(field, 0);
  open_.push_back({std::ssize(bytes_), size(), loans_.size()});
}

void WireWriter::Close() {
  const OpenMessage message = open_.back();
  open_.pop_back();
  const int64_t length = size() - message.size_before;
  // Open left one byte for the length.
  const auto extra = static_cast<int64_t>(CodedOutputStream::VarintSize64(length)) - 1;
  if (extra > 0) {
    bytes_.insert(message.position, extra, '\0');
    for (Loan& loan : std::span(loans_).subspan(message.loans_before)) loan.position += extra;
  }
  (void)CodedOutputStream::WriteVarint64ToArray(
      length, reinterpret_cast<uint8_t*>(&bytes_[message.position - 1]));
}

void WireWriter::WriteMessage(int field, const google::protobuf::MessageLite& message) {
  Open(field);
  WriteFields(message);
  Close();
}

void WireWriter::WriteSpec(const TensorSpec& spec) {
  WriteInteger(TensorProto::kDtypeFieldNumber, EncodeDType(spec.dtype));
  Open(TensorProto::kTensorShapeFieldNumber);
  for (int64_t size : spec.dims()) {
    Open(v1::TensorShapeProto::kDimFieldNumber);
    WriteInteger(v1::TensorShapeProto::Dim::kSizeFieldNumber, size);
    Close();
  }
  Close();
}

void WireWriter::WriteValues(const Tensor& tensor, int64_t begin, int64_t end,
                             v1::Encoding encoding) {
  if (begin == end) return;
  const DType dtype = tensor.dtype();
  if (dtype == DType::kString) {
    for (StringElement text : tensor.values<StringElement>().subspan(begin, end - begin)) {
      WriteOwned(TensorProto::kStringValFieldNumber, text, tensor.buffer());
    }
    return;
  }
  const int field = encoding == v1::ENCODING_RAW ? TensorProto::kTensorContentFieldNumber
                                                 : TypedFieldNumber(dtype);
  if (!UsesVarints(dtype, encoding)) {
    const int64_t size = ElementBytes(dtype);
    const std::string_view all(tensor.data<char>(), tensor.bytes());
    return WriteOwned(field, all.substr(begin * size, (end - begin) * size), tensor.buffer());
  }
  Open(field);
  const size_t start = bytes_.size();
  bytes_.resize(start + (end - begin) * kMaxVarintBytes);
  auto* const first = reinterpret_cast<uint8_t*>(&bytes_[start]);
  const uint8_t* const last =
      VisitOneOf<int8_t, uint8_t, int16_t, int32_t, int64_t, uint16_t, uint32_t, uint64_t>(
          ElementBytes(dtype) == 2 && dtype != DType::kInt16 ? DType::kUint16 : dtype,
          [&]<class T>(std::type_identity<T>) {
            return WriteVarints<T>(tensor, begin, end, first);
          });
  bytes_.resize(start + (last - first));
  Close();
}

void WireWriter::WriteTensor(int field, const Tensor& tensor) {
  Open(field);
  WriteSpec(tensor.spec());
  WriteValues(tensor, 0, tensor.num_elements(), v1::ENCODING_RAW);
  Close();
}

void WireWriter::WriteNamedTensor(int field, std::string_view name, const Tensor& tensor) {
  Open(field);
  WriteString(kMapKeyField, name);
  WriteTensor(kMapValueField, tensor);
  Close();
}

grpc::ByteBuffer WireWriter::Finish() {
  const grpc::Slice own(bytes_);
  bytes_.clear();
  if (loans_.empty()) return {&own, 1};

  std::vector<grpc::Slice> slices;
  slices.reserve(2 * loans_.size() + 1);
  size_t position = 0;
  for (Loan& loan : loans_) {
    slices.push_back(own.sub(position, loan.position));
    slices.push_back(std::move(loan.slice));
    position = loan.position;
  }
  if (position < own.size()) slices.push_back(own.sub(position, own.size()));
  loans_.clear();
  borrowed_bytes_ = 0;
  return {slices.data(), slices.size()};
}

}  // namespace tensord
