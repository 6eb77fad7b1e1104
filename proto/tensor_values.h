// The values of a TensorProto, in whichever field they are. A part of the codec.

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "kernels/core/dtype.h"
#include "proto/byte_reader.h"
#include "proto/payloads.h"
#include "tensord/v1/tensor.pb.h"

namespace tensord {

struct Environment;

// The number of the typed field that holds `dtype`.
int TypedFieldNumber(DType dtype);

// The dtype that the typed values of `proto` imply, if it has some.
std::optional<DType> ImpliedDType(const v1::TensorProto& proto);

// Refers to the message, which must outlive it.
class TensorValues {
 public:
  // Checks that `proto` holds whole elements of `dtype`, in one field.
  static absl::StatusOr<TensorValues> Find(const v1::TensorProto& proto, const Payloads& payloads,
                                           DType dtype);

  bool raw() const { return raw_bytes() > 0; }
  int64_t raw_bytes() const { return content_.remaining(); }
  int64_t count() const { return count_; }

  // The total length of the strings.
  int64_t characters() const { return characters_; }

  // Writes count() elements, and checks each. Strings will point into `characters`. Errors number
  // the elements from `first_index`.
  absl::Status CopyTo(std::byte* elements, char* characters, int64_t first_index,
                      const Environment* environment) const;

 private:
  TensorValues(const v1::TensorProto& proto, ByteReader content, DType dtype)
      : proto_(&proto), content_(content), dtype_(dtype) {}

  absl::Status CountRaw();
  absl::Status CountTyped(int64_t numbers);
  absl::Status CopyRaw(std::byte* elements, int64_t begin, int64_t end, int64_t first_index) const;
  absl::Status CopyTyped(std::byte* elements, int64_t begin, int64_t end,
                         int64_t first_index) const;
  void CopyStrings(StringElement* elements, char* characters) const;

  const v1::TensorProto* proto_;
  ByteReader content_;
  DType dtype_;
  int64_t count_ = 0;
  int64_t characters_ = 0;
};

// Copies the first of `count` elements over the others.
absl::Status RepeatFirst(std::byte* elements, DType dtype, int64_t count,
                         const Environment* environment);

}  // namespace tensord
