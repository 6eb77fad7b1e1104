// What a program is made of, and what each step of it takes.

#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "server/engine/run/executable.h"

namespace tensord {

// "_FusedMatMul", or "Add+Tanh" for a chain.
std::string KindOf(const Node& node);

// Its weights and the attributes that it sets: `b=float32[384,1536](packed) activation="gelu"`.
std::string DetailsOf(const Program& program, const Node& node);

struct StepProfile {
  std::string outputs;
  double seconds = 0;
  double operations = 0;
  int64_t bytes = 0;
};

// By node. The times are medians of `runs` runs, after one that is not timed.
absl::StatusOr<std::vector<StepProfile>> Profile(const Invocation& invocation,
                                                 const Tensors& inputs, int runs,
                                                 const Environment& environment);

}  // namespace tensord
