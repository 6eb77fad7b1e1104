#include "kernels/linalg/shared_pass.h"

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "kernels/core/status_macros.h"
#include "kernels/linalg/block_product.h"
#include "kernels/linalg/packed_matrix.h"

namespace tensord {
namespace {

// More rows hide the reading of the weights by themselves, and fewer bytes are soon read.
constexpr int64_t kMaxRows = 128;
constexpr int64_t kMinWeightBytes = 16 << 10;

// A call can join a pass between two parts. Each ends with the workers waiting for each other.
constexpr int64_t kMinPartBytes = 4 << 20;
constexpr int64_t kMaxParts = 16;

// Rows in several buffers, counted in elements from the first row.
class ListedRows final : public linalg::ScatteredRows {
 public:
  void Append(const float* data, int64_t rows, int64_t length) {
    if (starts_.empty()) origin_ = std::bit_cast<intptr_t>(data);
    const int64_t first = (std::bit_cast<intptr_t>(data) - origin_) / int64_t{sizeof(float)};
    for (int64_t row = 0; row < rows; ++row) starts_.push_back(first + row * length);
  }

  const std::vector<int64_t>& starts() const { return starts_; }

  void Starts(int64_t first, int64_t count, int64_t* starts) const override {
    std::copy_n(starts_.begin() + first, count, starts);
  }

  int Pieces(int64_t begin, int64_t end, linalg::Piece* pieces) const override {
    *pieces = {begin, end - begin};
    return 1;
  }

 private:
  intptr_t origin_ = 0;
  std::vector<int64_t> starts_;
};

}  // namespace

std::shared_ptr<const SharedPass> SharedPass::Of(const linalg::BatchedProduct& product,
                                                 const TensorSpec& weights,
                                                 const linalg::EpiloguePlan& epilogue) {
  const int64_t rows = SaturatingMul(product.batch.num_elements(), product.rows);
  if (!product.b_is_packed || product.transpose_a || rows == 0 || rows > kMaxRows ||
      weights.bytes() < kMinWeightBytes) {
    return nullptr;
  }
  auto pass = std::make_shared<SharedPass>();
  pass->rows_ = rows;
  pass->columns_ = product.columns;
  pass->depth_ = product.depth;
  pass->weight_bytes_ = weights.bytes();
  pass->epilogue_ = epilogue;
  return pass;
}

bool SharedPass::ReadAlike(const Share& a, const Share& b) {
  return a.context->input(1).data() == b.context->input(1).data() &&
         a.pass->columns_ == b.pass->columns_ && a.pass->depth_ == b.pass->depth_;
}

int SharedPass::parts() const {
  // Each part has columns enough for all workers.
  const int64_t most = std::clamp<int64_t>(columns_ / 1024, 1, kMaxParts);
  return static_cast<int>(std::clamp<int64_t>(weight_bytes_ / kMinPartBytes, 1, most));
}

absl::Status SharedPass::Run(const Environment& environment, std::span<const Share> shares,
                             int part) {
  const SharedPass& first = *shares[0].pass;
  const int64_t columns = first.columns_;
  ListedRows a;
  ListedRows y;
  std::vector<int64_t> ends;  // Of each share's rows.
  std::vector<linalg::EpiloguePlan::Bound> epilogues;
  for (const auto& [pass, context] : shares) {
    a.Append(context->input(0).data<float>(), pass->rows_, first.depth_);
    y.Append(context->output().data<float>(), pass->rows_, columns);
    ends.push_back(std::ssize(a.starts()));
    ASSIGN_OR_RETURN(epilogues.emplace_back(), pass->epilogue_.Bind(*context));
  }
  const auto finish = [&](linalg::Tile tile) {
    const int64_t end = tile.first_row + tile.rows;
    int64_t row = tile.first_row;
    for (auto i = std::ranges::upper_bound(ends, row) - ends.begin(); row < end; row = ends[i++]) {
      tile.first_row = row - (ends[i] - shares[i].pass->rows_);
      tile.rows = std::min(end, ends[i]) - row;
      float* const own = shares[i].context->output().mutable_data<float>();
      epilogues[i].epilogue.Apply(own + tile.first_row * columns + tile.first_column, columns, tile,
                                  own, columns);
    }
  };

  const auto start_of = [&](int index) {
    constexpr int64_t kPatch = linalg::kPatchColumns<float>;
    return std::min(columns, CeilDiv(columns, kPatch) * index / first.parts() * kPatch);
  };
  RunContext& leader = *shares[0].context;
  const linalg::PackedMatrix weights(leader.input(1));
  const InputLayout no_inputs;
  return linalg::MultiplyColumns(RunContext(environment, {}, no_inputs, {}, {}),
                                 {.rows = ends.back(),
                                  .columns = start_of(part + 1) - start_of(part),
                                  .depth = first.depth_,
                                  .a = {leader.input(0).data<float>()},
                                  .y = leader.output().mutable_data<float>(),
                                  .scattered_a = &a,
                                  .packed_b = &weights,
                                  .y_starts = y.starts().data()},
                                 start_of(part), finish);
}

}  // namespace tensord
