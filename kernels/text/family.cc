#include "kernels/text/family.h"

#include <vector>

#include "kernels/families.h"

namespace tensord {

std::vector<Kernel> TextKernels() {
  std::vector<Kernel> kernels;
  text::AddStaticRegexReplace(kernels);
  text::AddStringNGrams(kernels);
  text::AddStringSplit(kernels);
  text::AddStringToHashBucketFast(kernels);
  return kernels;
}

}  // namespace tensord
