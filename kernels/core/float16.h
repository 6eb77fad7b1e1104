// The two 16-bit floats. They are for storage: arithmetic is done in float32.

#pragma once

#include <cstdint>

namespace tensord {

// Conversions round to nearest even, and keep NaN, infinities and subnormals.
struct Float16 {
  static Float16 From(float value);
  float ToFloat() const;
  uint16_t bits;
};

struct BFloat16 {
  static BFloat16 From(float value);
  float ToFloat() const;
  uint16_t bits;
};

}  // namespace tensord
