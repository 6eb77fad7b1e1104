#include "server/rpc/typed_contents.h"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/convert.h"
#include "kernels/core/status_macros.h"
#include "server/formats/triton/data_types.h"

namespace tensord {
namespace {

using inference::InferTensorContents;

struct Field {
  const char* name;
  DType dtype;
  int64_t count;
  const void* numbers;
};

// The one that holds `dtype`. Its name is null if there is none.
Field FieldFor(const InferTensorContents& contents, DType dtype) {
  const auto numbers = []<class T>(const char* name,
                                   const google::protobuf::RepeatedField<T>& field) {
    return Field{name, kDTypeOf<T>, field.size(), field.data()};
  };
  switch (dtype) {
    case DType::kBool:
      return numbers("bool_contents", contents.bool_contents());
    case DType::kInt8:
    case DType::kInt16:
    case DType::kInt32:
      return numbers("int_contents", contents.int_contents());
    case DType::kUint8:
    case DType::kUint16:
    case DType::kUint32:
      return numbers("uint_contents", contents.uint_contents());
    case DType::kInt64:
      return numbers("int64_contents", contents.int64_contents());
    case DType::kUint64:
      return numbers("uint64_contents", contents.uint64_contents());
    case DType::kFloat32:
      return numbers("fp32_contents", contents.fp32_contents());
    case DType::kFloat64:
      return numbers("fp64_contents", contents.fp64_contents());
    case DType::kString:
      return {"bytes_contents", dtype, contents.bytes_contents_size(), nullptr};
    default:
      return {nullptr, dtype, 0, nullptr};
  }
}

absl::Status CheckRange(const Field& field, DType narrow) {
  return VisitOneOf<int8_t, int16_t, uint8_t, uint16_t>(
      narrow, [&]<class T>(std::type_identity<T>) {
        using Wide = std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>;
        const std::span values(static_cast<const Wide*>(field.numbers), field.count);
        const auto bad =
            std::ranges::find_if(values, [](Wide value) { return !std::in_range<T>(value); });
        if (bad == values.end()) return absl::OkStatus();
        return InvalidArgument("element %d must fit %s, got %d", bad - values.begin(),
                               triton::DatatypeName(narrow), *bad);
      });
}

absl::StatusOr<Tensor> Decode(const InferTensorContents& contents, const TensorSpec& spec,
                              const Environment& environment) {
  ASSIGN_OR_RETURN(Tensor tensor, Tensor::Allocate(spec, environment.account));
  const Field field = FieldFor(contents, spec.dtype);
  if (spec.dtype == DType::kString) {
    std::ranges::copy(contents.bytes_contents(), tensor.mutable_data<StringElement>());
    RETURN_IF_ERROR(tensor.OwnStrings(environment.account));
  } else if (field.count > 0) {
    if (field.dtype != spec.dtype) RETURN_IF_ERROR(CheckRange(field, spec.dtype));
    ConvertElements(field.dtype, field.numbers, spec.dtype, tensor.mutable_data(), field.count);
  }
  return tensor;
}

}  // namespace

absl::Status LocateTyped(const InferTensorContents& contents, PendingInput& input) {
  const Field field = FieldFor(contents, input.spec.dtype);
  if (field.count != input.spec.num_elements()) {
    if (field.name == nullptr) {
      return InvalidArgument("%s must come in raw_input_contents",
                             triton::DatatypeName(field.dtype));
    }
    return InvalidArgument("%s needs %d values in %s, got %d", input.spec,
                           input.spec.num_elements(), field.name, field.count);
  }
  int64_t characters = 0;
  for (const std::string& text : contents.bytes_contents()) characters += std::ssize(text);
  input.footprint = Buffer::Footprint(input.spec.bytes()) + Buffer::Footprint(characters);
  input.cost = 4 * CopyCost(input.footprint);
  input.decode = [&contents, spec = input.spec](const Environment& environment) {
    return Decode(contents, spec, environment);
  };
  return absl::OkStatus();
}

}  // namespace tensord
