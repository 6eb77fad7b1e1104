#include "kernels/core/shape.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace tensord {

Shape::Shape(Dims dims) : dims_(std::move(dims)), num_elements_(Product(0, rank())) {}

int64_t Shape::Product(int begin, int end) const {
  int64_t product = 1;
  for (int axis = begin; axis < end; ++axis) product = SaturatingMul(product, dims_[axis]);
  return product;
}

Dims Shape::Strides() const {
  Dims strides(dims_.size());
  int64_t stride = 1;
  for (int axis = rank() - 1; axis >= 0; --axis) {
    strides[axis] = stride;
    stride = SaturatingMul(stride, dims_[axis]);
  }
  return strides;
}

std::string Shape::ToString() const { return FormatInts(dims_); }

std::string TensorSpec::ToString() const { return absl::StrFormat("%s%s", dtype, shape); }

absl::Status CheckShape(const Shape& shape) {
  if (shape.rank() > kMaxRank) {
    return InvalidArgument("shape %s has rank %d; the most is %d", shape, shape.rank(), kMaxRank);
  }
  int64_t product = 1;
  for (int64_t size : shape.dims()) {
    if (size < 0) return InvalidArgument("shape %s has a negative size", shape);
    product = SaturatingMul(product, std::max<int64_t>(size, 1));
  }
  if (product > kMaxElements) return InvalidArgument("the size of shape %s overflows", shape);
  return absl::OkStatus();
}

absl::Status CheckRank(std::string_view name, const TensorSpec& spec, int rank) {
  return CheckRank(name, spec, rank, rank);
}

absl::Status CheckRank(std::string_view name, const TensorSpec& spec, int min_rank, int max_rank) {
  if (spec.rank() >= min_rank && spec.rank() <= max_rank) return absl::OkStatus();
  std::string wanted = absl::StrCat(min_rank);
  if (max_rank >= kMaxRank) {
    wanted += " or more";
  } else if (max_rank > min_rank) {
    absl::StrAppend(&wanted, max_rank == min_rank + 1 ? " or " : " to ", max_rank);
  }
  return InvalidArgument("%s must have rank %s, but has shape %s", name, wanted, spec.shape);
}

absl::Status CheckHasShape(std::string_view name, const TensorSpec& spec, const Shape& expected) {
  if (spec.shape == expected) return absl::OkStatus();
  return InvalidArgument("%s must have shape %s, but has shape %s", name, expected, spec.shape);
}

absl::StatusOr<int> ResolveAxis(std::string_view name, int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) {
    return InvalidArgument("%s %d is out of range [%d, %d) for rank %d", name, axis, -rank, rank,
                           rank);
  }
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b) {
  if (a == b) return a;
  const bool a_is_longer = a.rank() >= b.rank();
  const Shape& shorter = a_is_longer ? b : a;
  Dims dims = a_is_longer ? a.dims() : b.dims();
  for (int back = 1; back <= shorter.rank(); ++back) {
    int64_t& size = dims[dims.size() - back];
    const int64_t other = shorter.dim(-back);
    if (size == 1) {
      size = other;
    } else if (other != 1 && other != size) {
      return InvalidArgument("shapes %s and %s do not broadcast", a, b);
    }
  }
  return Shape(std::move(dims));
}

std::string FormatInts(absl::Span<const int64_t> values) {
  constexpr size_t kMaxShown = 20;
  return absl::StrCat("[", absl::StrJoin(values.subspan(0, kMaxShown), ","),
                      values.size() > kMaxShown ? ",...]" : "]");
}

absl::FormatConvertResult<absl::FormatConversionCharSet::kString> AbslFormatConvert(
    const Shape& shape, const absl::FormatConversionSpec& /*spec*/, absl::FormatSink* sink) {
  sink->Append(shape.ToString());
  return {true};
}

absl::FormatConvertResult<absl::FormatConversionCharSet::kString> AbslFormatConvert(
    const TensorSpec& tensor, const absl::FormatConversionSpec& /*spec*/, absl::FormatSink* sink) {
  sink->Append(tensor.ToString());
  return {true};
}

}  // namespace tensord
