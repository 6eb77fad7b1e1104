// Unique: a hash table of the slices along an axis, which keeps them in order of first appearance.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

#include "absl/hash/hash.h"
#include "kernels/core/status_macros.h"
#include "kernels/index/family.h"
#include "kernels/index/rows.h"
#include "kernels/layout/planning.h"

namespace tensord::index {
namespace {

constexpr Nanoseconds kCostPerProbe = 15;

// A copy of `x` with one NaN and one zero, so that equal numbers have equal bytes.
template <class Bits>
absl::StatusOr<Tensor> WithPlainFloats(const RunContext& context, const Tensor& x, Bits infinity) {
  constexpr Bits kMagnitude = std::numeric_limits<Bits>::max() >> 1;
  ASSIGN_OR_RETURN(Tensor plain, context.Temporary(x.spec()));
  const Bits* source = x.data<Bits>();
  Bits* target = plain.mutable_data<Bits>();
  const auto simplify = [=](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const Bits magnitude = source[i] & kMagnitude;
      const Bits number = magnitude == 0 ? 0 : source[i];
      target[i] = magnitude > infinity ? kMagnitude : number;
    }
  };
  RETURN_IF_ERROR(context.ParallelFor(x.bytes() / sizeof(Bits), CopyCost(sizeof(Bits)), simplify));
  return plain;
}

absl::StatusOr<Tensor> Comparable(const RunContext& context, const Tensor& x) {
  switch (x.dtype()) {
    case DType::kFloat16:
      return WithPlainFloats<uint16_t>(context, x, 0x7C00);
    case DType::kBFloat16:
      return WithPlainFloats<uint16_t>(context, x, 0x7F80);
    case DType::kFloat32:
    case DType::kComplex64:
      return WithPlainFloats<uint32_t>(context, x, 0x7F80'0000);
    case DType::kFloat64:
      return WithPlainFloats<uint64_t>(context, x, 0x7FF0'0000'0000'0000);
    default:
      return x;
  }
}

// The rows of a matrix, which are equal if their bytes are, or the bytes of their strings.
class Rows {
 public:
  Rows(const RunContext& context, const Tensor& matrix)
      : context_(context),
        data_(matrix.data()),
        strings_(matrix.dtype() == DType::kString ? matrix.data<StringElement>() : nullptr),
        row_bytes_(BytesFrom(matrix.spec(), 1)),
        pieces_(strings_ != nullptr ? matrix.shape().Product(1, matrix.rank())
                                    : CeilDiv(row_bytes_, kPieceBytes)) {}

  // Whether rows with equal keys are equal.
  bool keys_are_exact() const { return row_bytes_ <= int64_t{sizeof(uint64_t)}; }

  absl::Status WriteKeys(int64_t begin, int64_t end, uint64_t* keys) const {
    std::fill(keys + begin, keys + end, 0);
    if (keys_are_exact()) {
      layout::Copy({row_bytes_, {}, {end - begin, row_bytes_, sizeof(uint64_t)}},
                   data_ + begin * row_bytes_, reinterpret_cast<std::byte*>(keys + begin));
      return absl::OkStatus();
    }
    for (int64_t row = begin; row < end; ++row) {
      for (int64_t piece = 0; piece < pieces_; ++piece) {
        RETURN_IF_ERROR(context_.Checkpoint());
        keys[row] = absl::HashOf(keys[row], Piece(row, piece));
      }
    }
    return absl::OkStatus();
  }

  absl::StatusOr<bool> Equal(int64_t a, int64_t b) const {
    for (int64_t piece = 0; piece < pieces_; ++piece) {
      RETURN_IF_ERROR(context_.Checkpoint());
      if (Piece(a, piece) != Piece(b, piece)) return false;
    }
    return true;
  }

 private:
  // Long rows are read in pieces, to let a cancellation in.
  static constexpr int64_t kPieceBytes = 64 << 10;

  std::string_view Piece(int64_t row, int64_t piece) const {
    if (strings_ != nullptr) return strings_[row * pieces_ + piece];
    const std::string_view whole(reinterpret_cast<const char*>(data_) + row * row_bytes_,
                                 row_bytes_);
    return whole.substr(piece * kPieceBytes, kPieceBytes);
  }

  const RunContext& context_;
  const std::byte* data_;
  const StringElement* strings_;
  int64_t row_bytes_;
  int64_t pieces_;
};

// Open addressing, at most half full. A slot holds 1 + the row that first had a value, or 0.
int64_t SlotCount(int64_t rows) {
  return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(2 * rows)));
}

// Numbers the distinct rows in order of first appearance. Writes each row's number to `numbers` and
// each number's first row to `firsts`, and returns how many there are.
absl::StatusOr<int64_t> NumberRows(const RunContext& context, const Tensor& matrix,
                                   int32_t* numbers, int64_t* firsts) {
  const Rows rows(context, matrix);
  const int64_t count = matrix.dim(0);
  ASSIGN_OR_RETURN(Tensor key_tensor, context.Temporary({DType::kInt64, {count}}));
  auto* keys = key_tensor.mutable_data<uint64_t>();
  const Nanoseconds reading = CopyCost(BytesFrom(matrix.spec(), 1));
  RETURN_IF_ERROR(context.ParallelFor(
      count, kCostPerLookup + reading,
      [&](int64_t begin, int64_t end) { return rows.WriteKeys(begin, end, keys); }));

  ASSIGN_OR_RETURN(Tensor table, context.Temporary({DType::kInt32, {SlotCount(count)}}));
  auto* slots = table.mutable_data<int32_t>();
  RETURN_IF_ERROR(context.Zero(slots, table.bytes()));
  const uint64_t mask = table.num_elements() - 1;
  const auto home = [&](int64_t row) { return absl::HashOf(keys[row]) & mask; };

  int64_t distinct = 0;
  const auto insert = [&](int64_t begin, int64_t end) -> absl::Status {
    constexpr int64_t kLookAhead = 16;
    for (int64_t row = begin; row < end; ++row) {
      __builtin_prefetch(slots + home(std::min(row + kLookAhead, count - 1)));
      uint64_t slot = home(row);
      for (; slots[slot] != 0; slot = (slot + 1) & mask) {
        const int64_t other = slots[slot] - 1;
        if (keys[other] != keys[row]) continue;
        if (rows.keys_are_exact()) break;
        ASSIGN_OR_RETURN(const bool equal, rows.Equal(other, row));
        if (equal) break;
      }
      if (slots[slot] != 0) {
        numbers[row] = numbers[slots[slot] - 1];
      } else {
        slots[slot] = static_cast<int32_t>(row + 1);
        numbers[row] = static_cast<int32_t>(distinct);
        firsts[distinct++] = row;
      }
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(context.SerialFor(count, kCostPerProbe + reading, insert));
  return distinct;
}

absl::Status RunUnique(RunContext& context, int axis) {
  const Tensor& x = context.input(0);
  const int64_t outer = x.shape().Product(0, axis);
  const int64_t count = x.dim(axis);
  const int64_t inner = x.shape().Product(axis + 1, x.rank());
  ASSIGN_OR_RETURN(
      Tensor matrix,
      layout::Transposed(context, x.As({x.dtype(), {outer, count, inner}}), {1, 0, 2}));
  ASSIGN_OR_RETURN(matrix, Comparable(context, matrix));

  RETURN_IF_ERROR(context.AllocateOutput(1, {count}));
  ASSIGN_OR_RETURN(Tensor firsts, context.Temporary({DType::kInt64, {count}}));
  ASSIGN_OR_RETURN(const int64_t distinct,
                   NumberRows(context, matrix, context.output(1).mutable_data<int32_t>(),
                              firsts.mutable_data<int64_t>()));

  RETURN_IF_ERROR(context.AllocateOutput(0, layout::WithDim(x.shape(), axis, distinct)));
  const GatherShape shape = {
      .tables = outer, .rows = count, .row_bytes = BytesFrom(x.spec(), axis + 1)};
  return GatherRows(context, shape, "x", firsts.values<int64_t>().first(distinct), x.data(),
                    context.output(0).mutable_data());
}

absl::StatusOr<Plan> PlanUnique(const CallSpec& call) {
  const TensorSpec& x = call.input(0);
  RETURN_IF_ERROR(CheckRank("x", x, 1, kMaxRank));
  ASSIGN_OR_RETURN(const int axis, ResolveAxis("axis", call.attrs().Int("axis"), x.rank()));
  RETURN_IF_ERROR(CheckFits("the size of the axis", x.dim(axis), DType::kInt32));
  return Plan{.outputs = {{x.dtype}, {DType::kInt32}},
              .cost = kCostPerProbe * static_cast<double>(x.dim(axis)) + 4 * CopyCost(x.bytes()),
              .run = [axis](RunContext& context) { return RunUnique(context, axis); }};
}

}  // namespace

void AddUnique(std::vector<Kernel>& kernels) {
  kernels.push_back({
      .name = "Unique",
      .doc = "The distinct slices of x along an axis, in order of first appearance, and for each "
             "slice its index among them. All NaNs count as one value, and so do both zeros.",
      .inputs = {{.name = "x", .values_matter = ValuesMatter::kAlways}},
      .outputs = {{"values"}, {"indices"}},
      .attrs = {{"axis", AttrType::kInt, 0, "The axis whose slices are compared."}},
      .data_dependent_shape = true,
      .example = "x=[3,1,3,2,1]",
      .plan = PlanUnique,
  });
}

}  // namespace tensord::index
