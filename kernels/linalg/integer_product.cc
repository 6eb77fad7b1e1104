#include "kernels/linalg/integer_product.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/integer_loops.h"
#include "kernels/linalg/kernels.h"
#include "kernels/linalg/matmul.h"
#include "kernels/linalg/packed_matrix.h"
#include "kernels/linalg/tile_product.h"
#include "kernels/linalg/tile_unit.h"
#include "kernels/linalg/units.h"
#include "kernels/linalg/weights.h"

namespace tensord::linalg {
namespace {

enum Position : uint8_t { kA, kB, kAZero, kBZero, kScale, kYScale, kYZero, kBias };

constexpr int64_t kPanel = kPanelColumns<float>;
constexpr int64_t kLaneBytes = 4;

// Whole strips and whole squares.
constexpr int64_t kMaxBlockRows = 192;
constexpr int64_t kMaxTileColumns = 256;

int64_t RoundUp(int64_t size, int64_t unit) { return CeilDiv(size, unit) * unit; }

int32_t ZeroPoint(const Tensor* zeros, int64_t position) {
  if (zeros == nullptr) return 0;
  if (position >= zeros->num_elements())
    position = zeros->num_elements() == 1 ? 0 : position % zeros->num_elements();
  return zeros->dtype() == DType::kInt8 ? int32_t{zeros->data<int8_t>()[position]}
                                        : zeros->data<uint8_t>()[position];
}

template <class Call>
DType ResultTypeOf(const Call& call) {
  if (call.optional_input(kYZero) != nullptr) return call.input(kYZero).dtype;
  return call.optional_input(kScale) != nullptr ? DType::kFloat32 : DType::kInt32;
}

absl::Status CheckCount(std::string_view name, const TensorSpec* given, DType dtype,
                        int64_t count) {
  if (given == nullptr ||
      (given->dtype == dtype && (given->num_elements() == 1 || given->shape == Shape{count}))) {
    return absl::OkStatus();
  }
  return InvalidArgument("%s must have dtype %s and 1 or %d values, got %s", name, dtype, count,
                         *given);
}

}  // namespace

// Multiplies one block of rows at a time, on one thread.
class IntegerProduct::Worker {
 public:
  Worker(const IntegerProduct& plan, RunContext& context, const Part& part, const PackedMatrix& b,
         const Epilogue& epilogue, std::byte* scratch)
      : plan_(plan),
        context_(context),
        part_(part),
        b_(b),
        epilogue_(epilogue),
        stride_(plan.lanes(b.is_for_dots()) * kLaneBytes),
        tile_scratch_(scratch),
        sums_(reinterpret_cast<int32_t*>(scratch + kMaxTileScratchBytes)),
        rows_(reinterpret_cast<uint8_t*>(sums_ + plan.block_rows() * kMaxTileColumns)) {}

  absl::Status Run(int64_t group, const Tile& block) {
    first_row_ = block.first_row;
    first_column_ = group * (plan_.result_.dim(-1) / plan_.groups_);
    Read(group, block.rows);
    return b_.is_for_dots() ? Multiply<ByteQuad>(group, block) : Multiply<Int16Pair>(group, block);
  }

 private:
  // Pairs have their zero points taken out here. Quads are only made unsigned.
  void Read(int64_t group, int64_t count) {
    const int64_t depth = plan_.depth_;
    const Tensor* const zeros = context_.optional_input(kAZero);
    const bool is_signed = context_.input(kA).dtype() == DType::kInt8;
    uint8_t* const raw = b_.is_for_dots() ? rows_ : rows_ + plan_.block_rows() * stride_;
    const int64_t raw_stride = b_.is_for_dots() ? stride_ : depth;
    part_.read(first_row_, first_row_ + count, group, static_cast<uint8_t>(ZeroPoint(zeros, 0)),
               raw, raw_stride);
    for (int64_t row = 0; row < count; ++row) {
      uint8_t* __restrict const bytes = raw + row * raw_stride;
      const int32_t zero = ZeroPoint(zeros, first_row_ + row) + (is_signed ? 128 : 0);
      for (int64_t i = 0; is_signed && i < depth; ++i) bytes[i] ^= 0x80;
      Excess& excess = excesses_[row] = {.a_zero = b_.is_for_dots() ? zero : 1};
      if (has_b_zeros_)
        excess.row_sum =
            static_cast<int32_t>(std::accumulate(bytes, bytes + depth, 0U) - zero * depth);
      if (!b_.is_for_dots())
        excess.all =
            loops_.widen(bytes, depth, zero, reinterpret_cast<int16_t*>(rows_ + row * stride_));
    }
  }

  // As they are stored.
  int32_t BZero(int64_t column) const {
    return ZeroPoint(context_.optional_input(kBZero), column) -
           (plan_.b_dtype_ == DType::kUint8 ? 128 : 0);
  }

  bool HasBZeros() const {
    const Tensor* const zeros = context_.optional_input(kBZero);
    if (zeros == nullptr) return BZero(0) != 0;
    const uint8_t none = plan_.b_dtype_ == DType::kUint8 ? 128 : 0;
    return std::ranges::count(zeros->values<uint8_t>(), none) != zeros->num_elements();
  }

  template <class Lanes>
  absl::Status Multiply(int64_t group, const Tile& block) {
    Product<Lanes> product = {.rows = block.rows,
                              .columns = block.columns,
                              .depth = stride_ / kLaneBytes,
                              .a = {reinterpret_cast<const Lanes*>(rows_), stride_ / kLaneBytes},
                              .packed_b = &b_,
                              .packed_index = group};
    const TileMultiplier<Lanes> multiplier(product);
    const int64_t width = std::min(multiplier.max_columns(), kMaxTileColumns);
    for (int64_t done = 0; done < block.columns; done += width) {
      const Tile tile = {0, block.rows, block.first_column + done,
                         std::min(width, block.columns - done)};
      ReadColumns(group, tile);
      product.y = sums_ - tile.first_column;
      product.y_stride = RoundUp(tile.columns, kPanel);
      RETURN_IF_ERROR(multiplier.Run(context_.environment(), product, tile, tile_scratch_, {},
                                     [&](const Tile& part) { Finish(part, product.y_stride); }));
      RETURN_IF_ERROR(context_.Checkpoint());
    }
    return absl::OkStatus();
  }

  void ReadColumns(int64_t group, const Tile& tile) {
    const int64_t first = first_column_ + tile.first_column;
    if (const Tensor* const scale = context_.optional_input(kScale)) {
      const int64_t step = scale->num_elements() == 1 ? 0 : 1;
      for (int64_t i = 0; i < tile.columns; ++i)
        scales_[i] = scale->data<float>()[(first + i) * step];
    }
    column_sums_.fill(0);
    b_.AddColumnSums(group, tile.first_column, tile.columns, column_sums_.data());
    for (int64_t i = 0; has_b_zeros_ && i < tile.columns; ++i) b_zeros_[i] = BZero(first + i);
  }

  void Finish(const Tile& tile, int64_t stride) {
    const int64_t column = first_column_ + tile.first_column;
    const int64_t first = part_.first_row + first_row_ + tile.first_row;
    const Sums sums = {sums_ + tile.first_row * stride, stride, tile.rows, tile.columns};
    auto* const reals = reinterpret_cast<float*>(sums.data);
    const DType dtype = plan_.result_.dtype;
    loops_.center(sums, &excesses_[tile.first_row], column_sums_.data(), b_zeros_.data(),
                  dtype == DType::kInt32 ? nullptr : scales_.data());

    const int64_t columns = plan_.result_.dim(-1);
    const int64_t start = first * columns + column;
    Tensor& y = context_.output();
    if (dtype == DType::kInt32) {
      for (int64_t i = 0; i < tile.rows; ++i)
        std::copy_n(sums.data + i * stride, tile.columns,
                    y.mutable_data<int32_t>() + start + i * columns);
    } else if (dtype == DType::kFloat32) {
      epilogue_.Apply(reals, stride, {first, tile.rows, column, tile.columns},
                      y.mutable_data<float>(), columns);
    } else {
      epilogue_.From(first, column)
          .Apply(reals, stride, {0, tile.rows, 0, tile.columns}, reals, stride);
      loops_.quantize(sums,
                      {*context_.input(kYScale).data<float>(),
                       ZeroPoint(&context_.input(kYZero), 0), dtype == DType::kInt8},
                      y.mutable_data<uint8_t>() + start, columns);
    }
  }

  const IntegerProduct& plan_;
  RunContext& context_;
  const Part& part_;
  const PackedMatrix& b_;
  const Epilogue& epilogue_;
  const IntegerLoops loops_ = ChooseIntegerLoops();
  const bool has_b_zeros_ = HasBZeros();
  const int64_t stride_;  // Of the rows, in bytes.
  std::byte* const tile_scratch_;
  int32_t* const sums_;
  uint8_t* const rows_;

  int64_t first_row_ = 0;     // Of the block, in the part.
  int64_t first_column_ = 0;  // Of the group.
  std::array<Excess, kMaxBlockRows> excesses_;
  std::array<int32_t, kMaxTileColumns> column_sums_;
  std::array<int32_t, kMaxTileColumns> b_zeros_ = {};
  std::array<float, kMaxTileColumns> scales_ = {};
};

Kernel IntegerProduct::Declare(Kernel kernel, const std::array<std::string_view, 4>& names) {
  const auto optional = [](std::string_view name, DTypeSet dtypes) {
    return Input{name, dtypes, Role::kData, Arity::kOptional};
  };
  kernel.inputs = {{names[kA], kByteTypes},
                   {names[kB], kByteTypes},
                   optional(names[kAZero], kByteTypes),
                   optional(names[kBZero], kByteTypes),
                   optional("scale", {DType::kFloat32}),
                   optional("yScale", {DType::kFloat32}),
                   optional("yZeroPoint", kByteTypes)};
  return WithEpilogue(std::move(kernel));
}

DType IntegerProduct::ResultType(const SymbolicCall& call) { return ResultTypeOf(call); }

absl::StatusOr<IntegerProduct> IntegerProduct::Make(const CallSpec& call, const Shape& result,
                                                    int64_t depth, int64_t groups,
                                                    int64_t zero_rows) {
  IntegerProduct product;
  product.b_dtype_ = call.input(kB).dtype;
  product.is_packed_ = IsPacked(call.attrs());
  product.depth_ = depth;
  product.groups_ = groups;
  const TensorSpec* const scale = call.optional_input(kScale);
  const TensorSpec* const y_zero = call.optional_input(kYZero);
  product.result_ = {ResultTypeOf(call), result};
  RETURN_IF_ERROR(CheckCount("the first zero point", call.optional_input(kAZero),
                             call.input(kA).dtype, zero_rows));
  RETURN_IF_ERROR(CheckCount("the second zero point", call.optional_input(kBZero), product.b_dtype_,
                             result.dim(-1)));
  RETURN_IF_ERROR(CheckCount("scale", scale, DType::kFloat32, result.dim(-1)));
  RETURN_IF_ERROR(CheckCount("yScale", call.optional_input(kYScale), DType::kFloat32, 1));
  RETURN_IF_ERROR(CheckCount("yZeroPoint", y_zero, product.result_.dtype, 1));
  ASSIGN_OR_RETURN(product.epilogue_, EpiloguePlan::Make(call, result, result.rank() - 1, kBias));
  if ((y_zero == nullptr) != (call.optional_input(kYScale) == nullptr)) {
    return InvalidArgument("yScale and yZeroPoint must be given together");
  }
  if (scale == nullptr && (y_zero != nullptr || !product.epilogue_.does_nothing())) {
    return InvalidArgument(
        "a bias, a residual, an activation and yScale each need the input scale");
  }
  return product;
}

int64_t IntegerProduct::lanes(bool are_quads) const {
  return are_quads ? RoundUp(CeilDiv(depth_, 4), kTileSide) : 2 * CeilDiv(depth_, 4);
}

int64_t IntegerProduct::block_rows() const {
  constexpr int64_t kMaxBlockElements = 1 << 20;
  const int64_t rows = result_.shape.Product(0, result_.rank() - 1);
  return std::clamp<int64_t>(kMaxBlockElements / (depth_ + 1), 1,
                             std::clamp<int64_t>(rows, 1, kMaxBlockRows));
}

// For the rows as they are read and as pairs, or as quads up to the end of a square.
int64_t IntegerProduct::scratch_bytes() const {
  const int64_t rows = std::max(3 * block_rows(), block_rows() + kSquareSide);
  return SaturatingAdd(kMaxTileScratchBytes + block_rows() * kMaxTileColumns * kLaneBytes,
                       SaturatingMul(rows, depth_ + kTileSide * kLaneBytes));
}

Plan IntegerProduct::plan() const {
  const int64_t columns = result_.dim(-1);
  const auto rows = static_cast<double>(result_.shape.Product(0, result_.rank() - 1));
  const int64_t packed =
      is_packed_ ? 0 : SaturatingMul(depth_ + depth_ / 8 + 128, columns + kPanel * groups_);
  return {.outputs = {result_},
          .cost = ProductCost(rows, columns, depth_),
          .scratch_bytes = SaturatingAdd(SaturatingAdd(packed, epilogue_.scratch_bytes()), 4096),
          .scratch_bytes_per_worker = scratch_bytes(),
          .operations = 2 * rows * static_cast<double>(columns) * static_cast<double>(depth_)};
}

absl::Status IntegerProduct::Run(RunContext& context, const Part& part) const {
  const int64_t columns = result_.dim(-1) / groups_;
  Tensor packed = part.b;
  if (!is_packed_) {
    const PackedMatrix::Source source = {b_dtype_, depth_, columns,
                                         groups_,  false,  AvailableUnits().byte_dots};
    ASSIGN_OR_RETURN(packed, context.Temporary(source.PackedSpec()));
    RETURN_IF_ERROR(PackedMatrix::Pack(context, source, part.b, packed));
  }
  const PackedMatrix b(packed);
  ASSIGN_OR_RETURN(const EpiloguePlan::Bound bound, epilogue_.Bind(context));

  // Few blocks are cut by their columns, though each part then reads the rows again.
  const int64_t blocks = CeilDiv(part.rows, block_rows());
  const int64_t height = std::min(block_rows(), RoundUp(CeilDiv(part.rows, blocks), kStripRows));
  const int64_t workers = context.workers();
  const bool is_even = blocks * groups_ % workers == 0 || blocks * groups_ > 4 * workers;
  const int64_t width = RoundUp(CeilDiv(columns, is_even ? 1 : workers), kPatchColumns<float>);
  const int64_t cuts = CeilDiv(columns, width);
  const auto multiply = [&](int64_t begin, int64_t end, std::byte* scratch) -> absl::Status {
    Worker worker(*this, context, part, b, bound.epilogue, scratch);
    for (int64_t item = begin; item < end; ++item) {
      const int64_t row = item / cuts / groups_ * height;
      const int64_t column = item % cuts * width;
      RETURN_IF_ERROR(worker.Run(
          item / cuts % groups_,
          {row, std::min(height, part.rows - row), column, std::min(width, columns - column)}));
    }
    return absl::OkStatus();
  };
  return context.ParallelForWithScratch(CeilDiv(part.rows, height) * groups_ * cuts,
                                        ProductCost(height, width, depth_), scratch_bytes(),
                                        multiply);
}

}  // namespace tensord::linalg
