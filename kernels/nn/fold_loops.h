// The vector loops under fold.h.

#pragma once

#include <cstdint>

#include "kernels/core/thread_pool.h"
#include "kernels/linalg/epilogue.h"
#include "kernels/nn/window.h"

namespace tensord::nn {

enum class FoldKind : uint8_t { kWeightedSum, kMean, kMaximum, kLargestFloat, kLargestInt };

// What all runs of a call share. Each kind reads the members that fold.h gives it.
struct FoldJob {
  const void* x = nullptr;
  const void* filter = nullptr;
  void* y = nullptr;
  int32_t* places = nullptr;
  float if_empty = 0;
  bool locate_in_filter = false;
  bool backwards = false;       // Visits the taps from the last to the first.
  const float* bias = nullptr;  // For each channel.
  linalg::Activation activation = linalg::Activation::kLinear;  // A light one.

  int64_t channels = 0;
  int64_t filter_channels = 0;  // Zero without a filter.
  Steps steps = {};  // In elements; those between taps are negative if it goes backwards.
  const Cancellation* cancellation = nullptr;
};

// Computes the pixels of one run, or gives up if the job is cancelled.
using FoldLoop = void (*)(const FoldJob&, const Run&);

FoldLoop ChooseFoldLoop(FoldKind kind, int64_t channels);

}  // namespace tensord::nn
