#include "kernels/core/float16.h"

#include <bit>

namespace tensord {
namespace {

constexpr uint32_t kMagnitudeMask = 0x7FFFFFFF;
constexpr uint32_t kInfinityBits = 0x7F800000;

// How a float32's bits differ from those of the same normal float16.
constexpr int kExtraFractionBits = 13;
constexpr uint32_t kExtraBias = uint32_t{127 - 15} << 23;

uint32_t ShiftRoundingToEven(uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

uint32_t Float16Magnitude(uint32_t magnitude) {
  if (magnitude > kInfinityBits) return 0x7E00;
  const auto value = std::bit_cast<float>(magnitude);
  if (value >= 0x1p16F) return 0x7C00;
  // Floats just above 0.5 are as far apart as float16's subnormals, so the addition rounds.
  if (value < 0x1p-14F)
    return std::bit_cast<uint32_t>(value + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  return ShiftRoundingToEven(magnitude - kExtraBias, kExtraFractionBits);
}

}  // namespace

Float16 Float16::From(float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  return {static_cast<uint16_t>(((wide >> 16) & 0x8000) | Float16Magnitude(wide & kMagnitudeMask))};
}

float Float16::ToFloat() const {
  const uint32_t magnitude = bits & 0x7FFFU;
  uint32_t wide = magnitude << kExtraFractionBits;
  if (magnitude >= 0x7C00) {
    wide |= kInfinityBits;
  } else if (magnitude >= 0x0400) {
    wide += kExtraBias;
  } else {
    wide = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  }
  return std::bit_cast<float>(wide | ((bits & 0x8000U) << 16));
}

BFloat16 BFloat16::From(float value) {
  const auto wide = std::bit_cast<uint32_t>(value);
  const bool is_nan = (wide & kMagnitudeMask) > kInfinityBits;
  return {static_cast<uint16_t>(is_nan ? (wide >> 16) | 0x40 : ShiftRoundingToEven(wide, 16))};
}

float BFloat16::ToFloat() const { return std::bit_cast<float>(uint32_t{bits} << 16); }

}  // namespace tensord
