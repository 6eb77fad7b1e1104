#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "kernels/core/run_context.h"
#include "kernels/linalg/epilogue_plan.h"
#include "kernels/linalg/matmul.h"

namespace tensord {

// A product of few rows with packed weights, which several calls can compute in one pass over
// those. A row of a product depends on no other row, so no call's result depends on its company.
class SharedPass {
 public:
  // One call's step: its own plan, and its inputs and outputs.
  struct Share {
    const SharedPass* pass;
    RunContext* context;
  };

  // Null unless reading the weights is much of the work.
  static std::shared_ptr<const SharedPass> Of(const linalg::BatchedProduct& product,
                                              const TensorSpec& weights,
                                              const linalg::EpiloguePlan& epilogue);

  // Whether the two can be given to Run together.
  static bool ReadAlike(const Share& a, const Share& b);

  // Writes one part of the columns of every share's output. The parts may come in any order.
  static absl::Status Run(const Environment& environment, std::span<const Share> shares, int part);

  int64_t rows() const { return rows_; }
  int parts() const;
  Nanoseconds reading_cost() const { return CopyCost(weight_bytes_); }

 private:
  int64_t rows_ = 0;
  int64_t columns_ = 0;
  int64_t depth_ = 0;
  int64_t weight_bytes_ = 0;
  linalg::EpiloguePlan epilogue_;
};

}  // namespace tensord
