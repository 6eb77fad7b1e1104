// Copies of short runs of bytes, whose length is known only at run time, without a call for each.

#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace tensord::layout {

template <int kBytes>
struct ExactCell {
  static constexpr int64_t bytes() { return kBytes; }
  void operator()(const std::byte* source, std::byte* target) const {
    std::memcpy(target, source, kBytes);
  }
};

// For kBytes to 2 * kBytes: one move from each end, which may overlap.
template <int kBytes>
struct TwoMoveCell {
  int64_t bytes() const { return size; }
  void operator()(const std::byte* source, std::byte* target) const {
    std::memcpy(target, source, kBytes);
    std::memcpy(target + (size - kBytes), source + (size - kBytes), kBytes);
  }
  int64_t size;
};

struct AnyCell {
  int64_t bytes() const { return size; }
  void operator()(const std::byte* source, std::byte* target) const {
    std::memcpy(target, source, size);
  }
  int64_t size;
};

// Calls `visit(copy)`, where `copy(source, target)` is the quickest way to move `bytes`.
template <class Visitor>
decltype(auto) VisitCellCopier(int64_t bytes, Visitor&& visit) {
  if (bytes == 4) return visit(ExactCell<4>());
  if (bytes == 8) return visit(ExactCell<8>());
  if (bytes == 1) return visit(ExactCell<1>());
  if (bytes < 2 || bytes > 64) return visit(AnyCell{bytes});
  if (bytes < 4) return visit(TwoMoveCell<2>{bytes});
  if (bytes < 8) return visit(TwoMoveCell<4>{bytes});
  if (bytes <= 16) return visit(TwoMoveCell<8>{bytes});
  if (bytes <= 32) return visit(TwoMoveCell<16>{bytes});
  return visit(TwoMoveCell<32>{bytes});
}

}  // namespace tensord::layout
