// Shapes, and arithmetic on sizes that cannot overflow.

#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <string>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/types/span.h"
#include "kernels/core/dtype.h"
#include "kernels/core/status.h"

namespace tensord {

inline constexpr int kMaxRank = 16;

// The most that the non-zero sizes of a shape may multiply to. So no product of a checked shape's
// sizes overflows, in bytes either, even if the tensor is empty.
inline constexpr int64_t kMaxElements = int64_t{1} << 58;

using Dims = absl::InlinedVector<int64_t, 6>;

// These stick at the ends of int64, so that one check of the result covers a whole formula.
constexpr int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (!__builtin_add_overflow(a, b, &sum)) return sum;
  return a < 0 ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

constexpr int64_t SaturatingMul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (!__builtin_mul_overflow(a, b, &product)) return product;
  return (a < 0) != (b < 0) ? std::numeric_limits<int64_t>::min()
                            : std::numeric_limits<int64_t>::max();
}

// Requires a >= 0 and b > 0.
constexpr int64_t CeilDiv(int64_t a, int64_t b) { return a / b + (a % b != 0 ? 1 : 0); }

// Any list of sizes. Those of tensors, and those that a plan is given, have passed CheckShape.
class Shape {
 public:
  Shape() = default;
  Shape(std::initializer_list<int64_t> dims) : Shape(Dims(dims)) {}
  Shape(Dims dims);  // NOLINT(google-explicit-constructor): plans build their shapes as Dims.

  int rank() const { return static_cast<int>(dims_.size()); }
  const Dims& dims() const { return dims_; }

  // A negative axis counts from the end.
  int64_t dim(int axis) const { return dims_[axis < 0 ? axis + rank() : axis]; }

  // Saturates.
  int64_t num_elements() const { return num_elements_; }

  // The product of the sizes of axes [begin, end).
  int64_t Product(int begin, int end) const;

  // The row-major distance between neighbours on each axis, in elements.
  Dims Strides() const;

  // "[2,3]".
  std::string ToString() const;

  bool operator==(const Shape& other) const { return dims_ == other.dims_; }

 private:
  Dims dims_;
  int64_t num_elements_ = 1;
};

// All that a plan knows of a tensor.
struct TensorSpec {
  int rank() const { return shape.rank(); }
  int64_t dim(int axis) const { return shape.dim(axis); }
  const Dims& dims() const { return shape.dims(); }
  int64_t num_elements() const { return shape.num_elements(); }

  // Saturates. The characters of strings are not counted.
  int64_t bytes() const { return SaturatingMul(num_elements(), ElementBytes(dtype)); }

  // "float32[2,3]".
  std::string ToString() const;

  bool operator==(const TensorSpec& other) const = default;

  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const TensorSpec& spec) {
    return Hash::combine(std::move(hash), spec.dtype, spec.dims());
  }

  DType dtype = DType::kFloat32;
  Shape shape;
};

// INVALID_ARGUMENT for a negative size, or a shape beyond kMaxRank or kMaxElements ("overflows").
absl::Status CheckShape(const Shape& shape);

// `name` is the argument's, for the error.
absl::Status CheckRank(std::string_view name, const TensorSpec& spec, int rank);
absl::Status CheckRank(std::string_view name, const TensorSpec& spec, int min_rank, int max_rank);
absl::Status CheckHasShape(std::string_view name, const TensorSpec& spec, const Shape& expected);

// Maps an `axis` in [-rank, rank) to [0, rank).
absl::StatusOr<int> ResolveAxis(std::string_view name, int64_t axis, int rank);

// The shape that both broadcast to, by NumPy's rule.
absl::StatusOr<Shape> Broadcast(const Shape& a, const Shape& b);

// "[2,3]", abridged if it is long.
std::string FormatInts(absl::Span<const int64_t> values);

absl::FormatConvertResult<absl::FormatConversionCharSet::kString> AbslFormatConvert(
    const Shape& shape, const absl::FormatConversionSpec& spec, absl::FormatSink* sink);
absl::FormatConvertResult<absl::FormatConversionCharSet::kString> AbslFormatConvert(
    const TensorSpec& tensor, const absl::FormatConversionSpec& spec, absl::FormatSink* sink);

}  // namespace tensord
