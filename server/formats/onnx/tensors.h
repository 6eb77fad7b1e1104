#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "proto/payloads.h"
#include "server/formats/onnx/data_types.h"
#include "server/formats/onnx/onnx.pb.h"
#include "server/formats/surroundings.h"

// Tensors from the ways in which an ONNX file stores them.
namespace tensord::onnx {

class TensorDecoder {
 public:
  TensorDecoder(const Payloads& payloads, const Surroundings& surroundings)
      : payloads_(payloads), surroundings_(surroundings) {}

  // Large content moves out of the file, so each message is decoded once and then remembered.
  // Integers of 4 bits are widened to 8.
  absl::StatusOr<Tensor> Decode(const file::Tensor& proto);
  absl::StatusOr<Tensor> Decode(const file::SparseTensor& proto);

  // Any attribute but a graph: a list is a vector, and a single item a scalar.
  absl::StatusOr<Tensor> Decode(const file::Attribute& proto);

 private:
  absl::StatusOr<Tensor> Elements(const file::Tensor& proto, const TensorSpec& spec);
  absl::StatusOr<Tensor> External(const file::Tensor& proto, const TensorSpec& spec) const;
  absl::StatusOr<Tensor> Nibbles(const file::Tensor& proto, const Shape& shape);
  const AccountPtr& account() const { return surroundings_.environment.account; }

  const Payloads& payloads_;
  const Surroundings& surroundings_;
  absl::flat_hash_map<const file::Tensor*, Tensor> decoded_;
};

inline bool HasFourBits(const file::Tensor& proto) {
  return proto.data_type() == kInt4Type || proto.data_type() == kUint4Type;
}

}  // namespace tensord::onnx
