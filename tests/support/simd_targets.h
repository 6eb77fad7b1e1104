// Runs a check on each instruction set that this build and this processor have. Link tensord_simd.

#pragma once

#include <hwy/targets.h>

#include <cstdint>

#include "gtest/gtest.h"

namespace tensord::testing {

template <class Check>
void ForEachSimdTarget(const Check& check) {
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    check();
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace tensord::testing
