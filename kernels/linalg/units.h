// What this CPU has for products of narrow numbers, beyond its vectors.

#pragma once

namespace tensord::linalg {

struct Units {
  bool byte_dots = false;      // AVX512-VNNI.
  bool bfloat16_dots = false;  // AVX512-BF16.
  bool tiles = false;          // AMX, for both kinds.
};

// None unless the loops run as AVX-512.
Units AvailableUnits();

}  // namespace tensord::linalg
