#include "kernels/nn/patches.h"

#include <algorithm>
#include <cstring>

namespace tensord::nn {
namespace {

// Pieces of equal length that are contiguous both in the image and in the patches.
struct Pieces {
  int64_t count;
  int64_t length;
  int64_t in_image;  // Where the first is.
  int64_t in_patches;
  int64_t image_step;
  int64_t patches_step;
};

template <class Visitor>
void ForEachPieces(const Window& window, int64_t begin, int64_t end,
                   const Cancellation& cancellation, const Visitor& visit) {
  const int64_t channels = window.input_channels;
  const int64_t taps = window.taps();
  const Steps steps = window.steps();
  if (channels == 0) return;
  window.ForEachTapRow(begin, end, cancellation, [&](const Run& run, int64_t source, int64_t tap) {
    const int64_t joined = window.width().dilation == 1 ? run.counts[2] : 1;
    for (int64_t w = 0; w < run.counts[2]; w += joined) {
      visit(Pieces{.count = run.length,
                   .length = joined * channels,
                   .in_image = (source + w * steps.source[2]) * channels,
                   .in_patches = ((run.pixel - begin) * taps + tap + w) * channels,
                   .image_step = steps.next_window * channels,
                   .patches_step = taps * channels});
    }
  });
}

// A piece of up to twice kWidth elements is two moves that may overlap, which costs far less than a
// call of memcpy.
template <int kWidth = 1>
void CopyPieces(const Pieces& pieces, const float* from, float* to) {
  constexpr int kMaxWidth = 16;
  if constexpr (kWidth <= kMaxWidth) {
    if (pieces.length > 2 * kWidth) return CopyPieces<2 * kWidth>(pieces, from, to);
  }
  const auto [count, length, in_image, in_patches, image_step, patches_step] = pieces;
  for (int64_t i = 0; i < count; ++i) {
    const float* source = from + in_image + i * image_step;
    float* target = to + in_patches + i * patches_step;
    if constexpr (kWidth <= kMaxWidth) {
      std::memcpy(target, source, kWidth * sizeof(float));
      std::memcpy(target + length - kWidth, source + length - kWidth, kWidth * sizeof(float));
    } else {
      std::memcpy(target, source, length * sizeof(float));
    }
  }
}

}  // namespace

void GatherPatches(const Window& window, const float* x, int64_t begin, int64_t end,
                   const Cancellation& cancellation, float* patches) {
  const int64_t length = window.taps() * window.input_channels;
  window.ForEachRun(begin, end, [&](const Run& run) {
    if (run.counts[0] * run.counts[1] * run.counts[2] == window.taps()) return;
    std::fill_n(patches + (run.pixel - begin) * length, run.length * length, 0.0F);
  });
  ForEachPieces(window, begin, end, cancellation,
                [&](const Pieces& pieces) { CopyPieces(pieces, x, patches); });
}

void AddPatches(const Window& window, const float* patches, int64_t begin, int64_t end,
                const Cancellation& cancellation, float* x) {
  ForEachPieces(window, begin, end, cancellation, [&](const Pieces& pieces) {
    for (int64_t piece = 0; piece < pieces.count; ++piece) {
      const float* __restrict source = patches + pieces.in_patches + piece * pieces.patches_step;
      float* __restrict target = x + pieces.in_image + piece * pieces.image_step;
      for (int64_t i = 0; i < pieces.length; ++i) target[i] += source[i];
    }
  });
}

}  // namespace tensord::nn
