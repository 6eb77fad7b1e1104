#include "kernels/linalg/row_rounding.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <cstdlib>

namespace tensord::linalg {

#ifdef __x86_64__
[[gnu::target("avx512bf16,avx512bw,bmi2")]] void RoundRow(const float* row,
                                                          std::span<const Piece> pieces,
                                                          int64_t length, BFloat16Pair* pairs) {
  constexpr int64_t kStep = 32;
  auto* target = reinterpret_cast<uint16_t*>(pairs);
  uint16_t* const end = target + 2 * length;
  for (const Piece piece : pieces) {
    for (int64_t i = 0; i < piece.length; i += kStep) {
      const float* const source = row + piece.offset + i;
      const __mmask32 wanted = _bzhi_u32(~0U, std::min(kStep, piece.length - i));
      const __m512bh rounded = _mm512_cvtne2ps_pbh(_mm512_maskz_loadu_ps(wanted >> 16, source + 16),
                                                   _mm512_maskz_loadu_ps(wanted, source));
      _mm512_mask_storeu_epi16(target + i, wanted, reinterpret_cast<__m512i>(rounded));
    }
    target += piece.length;
  }
  _mm512_mask_storeu_epi16(target, _bzhi_u32(~0U, end - target), _mm512_setzero_si512());
}
#else
void RoundRow(const float*, std::span<const Piece>, int64_t, BFloat16Pair*) { std::abort(); }
#endif

}  // namespace tensord::linalg
