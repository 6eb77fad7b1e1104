#pragma once

#include <cstdint>
#include <random>
#include <span>

#include "kernels/core/kernel_call.h"

namespace tensord::testing {

// Damages the arguments of a call, one seeded step at a time.
class CallBreaker {
 public:
  CallBreaker(const Kernel& kernel, uint64_t seed) : kernel_(kernel), random_(seed) {}

  void BreakAnything(NamedArguments& arguments);

  // The same spec, with an extreme value somewhere.
  Tensor BreakValues(const Tensor& tensor);

 private:
  int Below(size_t count) { return static_cast<int>(random_() % count); }

  template <class Items>
  auto Pick(const Items& items) {
    return std::data(items)[Below(std::size(items))];
  }

  int64_t Integer();
  double Number();
  Dims BreakDims(Dims dims);
  void ResizeEverywhere(NamedArguments& arguments);
  void BreakAttr(AttrMap& attrs);
  void BreakPart(AttrValue& value);
  AttrValue NewValue(const Attr& attr, AttrType type);

  const Kernel& kernel_;
  std::mt19937_64 random_;
};

}  // namespace tensord::testing
