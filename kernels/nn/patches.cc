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
void ForEachPieces(const Window& window, const PatchRows& rows, const Cancellation& cancellation,
                   const Visitor& visit) {
  const int64_t channels = window.input_channels;
  const Steps steps = window.steps();
  if (channels == 0) return;
  window.ForEachTapRow(
      rows.begin, rows.end, cancellation, [&](const Run& run, int64_t source, int64_t tap) {
        const int64_t joined =
            window.width().dilation == 1 && rows.channels == channels ? run.counts[2] : 1;
        for (int64_t w = 0; w < run.counts[2]; w += joined) {
          visit(Pieces{
              .count = run.length,
              .length = joined * rows.channels,
              .in_image = (source + w * steps.source[2]) * channels,
              .in_patches = (run.pixel - rows.begin) * rows.stride + (tap + w) * rows.channels,
              .image_step = steps.next_window * channels,
              .patches_step = rows.stride});
        }
      });
}

// A piece of up to twice kWidth elements is two moves that may overlap, which costs far less than a
// call of memcpy.
template <int kWidth = 1, class T>
void CopyPieces(const Pieces& pieces, const T* from, T* to) {
  constexpr int kMaxWidth = 64 / sizeof(T);
  if constexpr (kWidth <= kMaxWidth) {
    if (pieces.length > 2 * kWidth) return CopyPieces<2 * kWidth>(pieces, from, to);
  }
  const auto [count, length, in_image, in_patches, image_step, patches_step] = pieces;
  for (int64_t i = 0; i < count; ++i) {
    const T* source = from + in_image + i * image_step;
    T* target = to + in_patches + i * patches_step;
    if constexpr (kWidth <= kMaxWidth) {
      std::memcpy(target, source, kWidth * sizeof(T));
      std::memcpy(target + length - kWidth, source + length - kWidth, kWidth * sizeof(T));
    } else {
      std::memcpy(target, source, length * sizeof(T));
    }
  }
}

}  // namespace

template <class T>
void GatherPatches(const Window& window, const T* x, const PatchRows& rows, T padding,
                   const Cancellation& cancellation, T* patches) {
  window.ForEachRun(rows.begin, rows.end, [&](const Run& run) {
    if (run.counts[0] * run.counts[1] * run.counts[2] == window.taps()) return;
    std::fill_n(patches + (run.pixel - rows.begin) * rows.stride, run.length * rows.stride,
                padding);
  });
  ForEachPieces(window, rows, cancellation,
                [&](const Pieces& pieces) { CopyPieces(pieces, x, patches); });
}

template void GatherPatches(const Window&, const float*, const PatchRows&, float,
                            const Cancellation&, float*);
template void GatherPatches(const Window&, const uint8_t*, const PatchRows&, uint8_t,
                            const Cancellation&, uint8_t*);

void AddPatches(const Window& window, const float* patches, const PatchRows& rows,
                const Cancellation& cancellation, float* x) {
  ForEachPieces(window, rows, cancellation, [&](const Pieces& pieces) {
    for (int64_t piece = 0; piece < pieces.count; ++piece) {
      const float* __restrict source = patches + pieces.in_patches + piece * pieces.patches_step;
      float* __restrict target = x + pieces.in_image + piece * pieces.image_step;
      for (int64_t i = 0; i < pieces.length; ++i) target[i] += source[i];
    }
  });
}

}  // namespace tensord::nn
