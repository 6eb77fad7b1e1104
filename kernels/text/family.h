// Each source file of the family adds its kernels to the list.

#pragma once

#include <vector>

#include "kernels/core/kernel.h"

namespace tensord::text {

void AddStaticRegexReplace(std::vector<Kernel>& kernels);
void AddStringNGrams(std::vector<Kernel>& kernels);
void AddStringSplit(std::vector<Kernel>& kernels);
void AddStringToHashBucketFast(std::vector<Kernel>& kernels);

}  // namespace tensord::text
