// One tile of a product on the calling thread: chooses the inner loops and feeds them.

#pragma once

#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"
#include "kernels/core/run_context.h"
#include "kernels/linalg/epilogue.h"
#include "kernels/linalg/product.h"

namespace tensord::linalg {

// The most scratch memory that a tile takes.
inline constexpr int64_t kMaxTileScratchBytes = 512 << 10;

// Chosen from the sizes and layout of a whole product, so that how it is cut changes no result.
template <class T>
class TileMultiplier {
 public:
  using Finish = absl::FunctionRef<void(const Tile&)>;

  explicit TileMultiplier(const Product<T>& product);

  int64_t max_columns() const { return max_columns_; }
  int64_t scratch_bytes() const { return panel_bytes_ + row_bytes_; }

  // Whether each tile first copies its part of b, so that few rows do not repay a tile.
  bool copies_b() const { return copies_b_; }

  // Applies `epilogue` to each part of `tile` that is complete, and calls any `finish`, while that
  // is in the cache. `product` may differ from the constructor's in where its operands are.
  absl::Status Run(
      const Environment& environment, const Product<T>& product, const Tile& tile,
      std::byte* scratch, const Epilogue& epilogue = {}, Finish finish = [](const Tile&) {}) const;

 private:
  enum class Loop : uint8_t { kPlain, kDotsOfRows, kDotsOfColumns, kBlocks };

  void RunDots(const Product<T>& product, const Tile& tile, int64_t k, int64_t depth) const;

  // Multiplies as lanes of `Lanes`, which may be narrower than T.
  template <class Lanes>
  void RunBlock(const Product<T>& product, const Tile& tile, int64_t k, int64_t depth,
                std::byte* scratch, const Epilogue& epilogue, Finish finish) const;

  Loop loop_ = Loop::kBlocks;
  bool copies_b_ = false;
  bool rounds_a_ = false;  // To BFloat16Pair.
  bool on_tiles_ = false;
  int64_t depth_step_ = 1;
  int64_t max_columns_ = 0;
  int64_t panel_bytes_ = 0;
  int64_t row_bytes_ = 0;
};

}  // namespace tensord::linalg
