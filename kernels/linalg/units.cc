#include "kernels/linalg/units.h"

#ifdef __x86_64__
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

// For each instruction set, from here on.
#include "kernels/core/simd.h"

namespace tensord::linalg::HWY_NAMESPACE {
bool IsAvx512() { return HWY_TARGET == HWY_AVX3; }
}  // namespace tensord::linalg::HWY_NAMESPACE

#if HWY_ONCE
namespace tensord::linalg {

#ifdef __x86_64__
namespace {

// Linux saves the tiles only of a process that has asked it to.
bool MayUseTiles() {
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM
  constexpr int kTileData = 18;               // XFEATURE_XTILEDATA
  constexpr unsigned kBFloat16TilesAndBytes = 1U << 22 | 1U << 24 | 1U << 25;
  unsigned a = 0, b = 0, c = 0, d = 0;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) != 0 &&
         (d & kBFloat16TilesAndBytes) == kBFloat16TilesAndBytes &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

}  // namespace

Units AvailableUnits() {
  if (!TENSORD_DISPATCH(IsAvx512)()) return {};
  static const bool bytes = __builtin_cpu_supports("avx512vnni");
  static const bool bfloat16 = __builtin_cpu_supports("avx512bf16");
  static const bool tiles = bytes && bfloat16 && MayUseTiles();
  return {bytes, bfloat16, tiles};
}
#else
Units AvailableUnits() { return {}; }
#endif

}  // namespace tensord::linalg
#endif
