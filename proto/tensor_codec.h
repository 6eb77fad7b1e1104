// Tensors to and from TensorProto. A message that breaks a rule of tensor.proto gives
// INVALID_ARGUMENT; the caller adds the tensor's name.

#pragma once

#include <cstdint>
#include <vector>

#include "kernels/core/tensor.h"
#include "proto/payloads.h"
#include "proto/spec_codec.h"
#include "tensord/v1/compute.pb.h"

namespace tensord {

struct Environment;

// `payloads`, here and below, are those of the Received that holds `proto`, or `{}` for a message
// that was parsed in the ordinary way.

struct TensorSummary {
  TensorSpec spec;
  int64_t footprint = 0;  // What DecodeTensor charges, the characters of strings included.
};

// Makes every check but those of single values, and allocates nothing. Its time is constant, except
// that it reads the lengths of strings.
absl::StatusOr<TensorSummary> InspectTensor(const v1::TensorProto& proto,
                                            const Payloads& payloads = {});

// Copies the values once, into a tensor that is charged to `account`. With an `environment`, long
// work runs on its pool and stops when it is cancelled.
absl::StatusOr<Tensor> DecodeTensor(const v1::TensorProto& proto, const Payloads& payloads = {},
                                    const AccountPtr& account = nullptr,
                                    const Environment* environment = nullptr);

// Copies the values. To send a tensor, see WireWriter, which does not.
v1::TensorProto EncodeTensor(const Tensor& tensor, v1::Encoding encoding = v1::ENCODING_RAW);

// Fills a tensor from consecutive chunks.
class TensorAssembler {
 public:
  // Allocates the whole tensor. The characters of strings are charged as they come.
  static absl::StatusOr<TensorAssembler> Make(TensorSpec spec, AccountPtr account = nullptr);

  const TensorSpec& spec() const { return tensor_.spec(); }
  int64_t filled() const { return filled_; }
  bool complete() const { return filled_ == tensor_.num_elements(); }

  // Takes the values of `chunk`, raw or typed, and ignores its dtype and shape. `offset` must be
  // filled(). After a failure filled() is as it was.
  absl::Status Append(int64_t offset, const v1::TensorProto& chunk, const Payloads& payloads = {},
                      const Environment* environment = nullptr);

  // Fails unless complete().
  absl::StatusOr<Tensor> Finish() &&;

 private:
  TensorAssembler(Tensor tensor, AccountPtr account);

  Tensor tensor_;
  AccountPtr account_;
  int64_t filled_ = 0;
  std::vector<BufferPtr> characters_;
};

}  // namespace tensord
