#include "proto/tensor_codec.h"

#include <cstring>
#include <optional>
#include <utility>

#include "kernels/core/mapped_pages.h"
#include "kernels/core/status_macros.h"
#include "proto/tensor_values.h"

namespace tensord {
namespace {

struct CheckedTensor {
  TensorSpec spec;
  TensorValues values;
};

absl::StatusOr<DType> DTypeOf(const v1::TensorProto& proto) {
  if (proto.dtype() == v1::DT_INVALID) {
    if (const std::optional<DType> implied = ImpliedDType(proto)) return *implied;
  }
  return DecodeDType(proto.dtype());
}

absl::Status CheckCount(const TensorSpec& spec, const TensorValues& values) {
  const int64_t wanted = spec.num_elements();
  if (values.count() == wanted || (values.count() <= 1 && !values.raw())) return absl::OkStatus();
  if (!values.raw()) {
    return InvalidArgument("%s needs %d values%s, got %d", spec, wanted,
                           wanted > 1 ? ", or one that fills it" : "", values.count());
  }
  if (spec.dtype == DType::kString) {
    return InvalidArgument("%s needs %d strings in tensor_content, got %d", spec, wanted,
                           values.count());
  }
  return InvalidArgument("%s needs %d bytes of tensor_content, got %d", spec, spec.bytes(),
                         values.raw_bytes());
}

absl::StatusOr<CheckedTensor> Check(const v1::TensorProto& proto, const Payloads& payloads) {
  TensorSpec spec;
  ASSIGN_OR_RETURN(spec.dtype, DTypeOf(proto));
  ASSIGN_OR_RETURN(spec.shape, DecodeShape(proto.tensor_shape()));
  ASSIGN_OR_RETURN(const TensorValues values, TensorValues::Find(proto, payloads, spec.dtype));
  if (!proto.has_tensor_shape() && !values.raw() && values.count() > 1) {
    spec.shape = {values.count()};
  }
  RETURN_IF_ERROR(CheckCount(spec, values));
  return CheckedTensor{std::move(spec), values};
}

// Writes `values` at element `offset`. Returns the characters that its strings point into, if any.
absl::StatusOr<BufferPtr> Store(const TensorValues& values, Tensor& tensor, int64_t offset,
                                const AccountPtr& account, const Environment* environment) {
  BufferPtr characters;
  if (values.characters() > 0) {
    ASSIGN_OR_RETURN(characters, Buffer::Allocate(values.characters(), account));
  }
  RETURN_IF_ERROR(values.CopyTo(tensor.mutable_data() + offset * ElementBytes(tensor.dtype()),
                                characters ? characters->as<char>() : nullptr, offset,
                                environment));
  return characters;
}

template <class T, class Field>
void Assign(const Tensor& tensor, Field* field, int64_t numbers_per_element = 1) {
  field->Assign(tensor.data<T>(), tensor.data<T>() + tensor.num_elements() * numbers_per_element);
}

void EncodeTyped(const Tensor& tensor, v1::TensorProto& proto) {
  switch (tensor.dtype()) {
    case DType::kBool:
      return Assign<bool>(tensor, proto.mutable_bool_val());
    case DType::kInt8:
      return Assign<int8_t>(tensor, proto.mutable_int_val());
    case DType::kUint8:
      return Assign<uint8_t>(tensor, proto.mutable_int_val());
    case DType::kInt16:
      return Assign<int16_t>(tensor, proto.mutable_int_val());
    case DType::kUint16:
      return Assign<uint16_t>(tensor, proto.mutable_int_val());
    case DType::kInt32:
      return Assign<int32_t>(tensor, proto.mutable_int_val());
    case DType::kInt64:
      return Assign<int64_t>(tensor, proto.mutable_int64_val());
    case DType::kUint32:
      return Assign<uint32_t>(tensor, proto.mutable_uint32_val());
    case DType::kUint64:
      return Assign<uint64_t>(tensor, proto.mutable_uint64_val());
    case DType::kFloat16:
    case DType::kBFloat16:
      return Assign<uint16_t>(tensor, proto.mutable_half_val());
    case DType::kFloat32:
      return Assign<float>(tensor, proto.mutable_float_val());
    case DType::kFloat64:
      return Assign<double>(tensor, proto.mutable_double_val());
    case DType::kComplex64:
      return Assign<float>(tensor, proto.mutable_scomplex_val(), 2);
    case DType::kString:
      for (StringElement text : tensor.values<StringElement>()) {
        proto.add_string_val()->assign(text);
      }
  }
}

}  // namespace

absl::StatusOr<TensorSummary> InspectTensor(const v1::TensorProto& proto,
                                            const Payloads& payloads) {
  ASSIGN_OR_RETURN(CheckedTensor checked, Check(proto, payloads));
  int64_t footprint = Buffer::Footprint(checked.spec.bytes());
  if (checked.values.characters() > 0 && checked.spec.num_elements() > 0) {
    footprint = SaturatingAdd(footprint, Buffer::Footprint(checked.values.characters()));
  }
  return TensorSummary{std::move(checked.spec), footprint};
}

absl::StatusOr<Tensor> DecodeTensor(const v1::TensorProto& proto, const Payloads& payloads,
                                    const AccountPtr& account, const Environment* environment) {
  ASSIGN_OR_RETURN(CheckedTensor checked, Check(proto, payloads));
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(std::move(checked.spec), account));
  if (tensor.num_elements() == 0) return tensor;
  if (checked.values.count() == 0) {
    std::memset(tensor.mutable_data(), 0, ElementBytes(tensor.dtype()));
  }
  ASSIGN_OR_RETURN(BufferPtr characters, Store(checked.values, tensor, 0, account, environment));
  tensor.buffer()->set_characters(std::move(characters));
  if (checked.values.count() < tensor.num_elements()) {
    RETURN_IF_ERROR(
        RepeatFirst(tensor.mutable_data(), tensor.dtype(), tensor.num_elements(), environment));
  }
  return tensor;
}

v1::TensorProto EncodeTensor(const Tensor& tensor, v1::Encoding encoding) {
  v1::TensorProto proto;
  EncodeSpec(tensor.spec(), proto);
  if (encoding == v1::ENCODING_RAW && tensor.dtype() != DType::kString) {
    proto.mutable_tensor_content()->assign(tensor.data<char>(), tensor.bytes());
  } else {
    EncodeTyped(tensor, proto);
  }
  return proto;
}

TensorAssembler::TensorAssembler(Tensor tensor, AccountPtr account)
    : tensor_(std::move(tensor)), account_(std::move(account)) {}

absl::StatusOr<TensorAssembler> TensorAssembler::Make(TensorSpec spec, AccountPtr account) {
  const GradualFilling gradual;
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(std::move(spec), account));
  return TensorAssembler(std::move(tensor), std::move(account));
}

absl::Status TensorAssembler::Append(int64_t offset, const v1::TensorProto& chunk,
                                     const Payloads& payloads, const Environment* environment) {
  if (offset != filled_) {
    return InvalidArgument("offset must be %d, the number of elements so far, got %d", filled_,
                           offset);
  }
  ASSIGN_OR_RETURN(const TensorValues values, TensorValues::Find(chunk, payloads, spec().dtype));
  if (values.count() > tensor_.num_elements() - filled_) {
    return InvalidArgument("a chunk of %d elements at offset %d overruns %s", values.count(),
                           offset, spec());
  }
  ASSIGN_OR_RETURN(BufferPtr characters, Store(values, tensor_, offset, account_, environment));
  if (characters != nullptr) characters_.push_back(std::move(characters));
  filled_ += values.count();
  return absl::OkStatus();
}

absl::StatusOr<Tensor> TensorAssembler::Finish() && {
  if (!complete()) {
    return InvalidArgument("%s has only %d of its %d elements", spec(), filled_,
                           tensor_.num_elements());
  }
  if (characters_.size() == 1) tensor_.buffer()->set_characters(characters_.front());
  if (characters_.size() > 1) RETURN_IF_ERROR(tensor_.OwnStrings(account_));
  characters_.clear();
  return std::move(tensor_);
}

}  // namespace tensord
