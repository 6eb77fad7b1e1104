#include "kernels/layout/strided_copy.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "hwy/targets.h"

namespace tensord::layout {
namespace {

struct Box {
  Dims sizes;
  Placement source;
  Placement target;
  int64_t source_elements = 1;
  int64_t target_elements = 1;
};

// Lays the axes out in a random order, some with gaps; a source may also run backward or repeat.
int64_t PlaceRandomly(const Dims& sizes, bool is_source, std::mt19937& random, Placement& place) {
  std::vector<int> order(sizes.size());
  std::iota(order.begin(), order.end(), 0);
  if (random() % 3 != 0) std::ranges::shuffle(order, random);
  place.strides.resize(sizes.size());
  int64_t extent = random() % 4 == 0 ? 2 + random() % 2 : 1;
  for (int axis : order) {
    const int kind = is_source ? static_cast<int>(random() % 8) : 2;
    if (kind == 0) continue;
    place.strides[axis] = kind == 1 ? -extent : extent;
    if (kind == 1) place.offset += (sizes[axis] - 1) * extent;
    extent = extent * sizes[axis] + (random() % 4 == 0 ? 1 : 0);
  }
  return extent;
}

Box RandomBox(std::mt19937& random) {
  constexpr int64_t kSizes[] = {1, 2, 3, 4, 7, 16, 17, 64, 67, 130, 5000};
  Box box;
  for (int64_t elements = 1, axes = random() % 7; axes > 0; --axes) {
    const int64_t size = kSizes[random() % std::size(kSizes)];
    if (elements * size > 20000) continue;
    elements *= size;
    box.sizes.push_back(size);
  }
  box.source_elements = PlaceRandomly(box.sizes, true, random, box.source);
  box.target_elements = PlaceRandomly(box.sizes, false, random, box.target);
  return box;
}

void CopyNaively(const Box& box, size_t axis, int64_t bytes, const char* source, char* target) {
  if (axis == box.sizes.size()) {
    std::memcpy(target, source, bytes);
    return;
  }
  const int64_t source_step = box.source.strides[axis] * bytes;
  const int64_t target_step = box.target.strides[axis] * bytes;
  for (int64_t i = 0, size = box.sizes[axis]; i < size; ++i) {
    CopyNaively(box, axis + 1, bytes, source + i * source_step, target + i * target_step);
  }
}

TEST(StridedCopyTest, AgreesWithANaiveCopyOnEveryInstructionSet) {
  std::mt19937 random(1);
  std::string noise(2 << 20, 0);
  for (char& byte : noise) byte = static_cast<char>(random());
  ThreadPool pool(1);
  const Cancellation cancellation;
  const Environment environment = {pool, cancellation, nullptr};
  const InputLayout no_inputs;
  const RunContext context(environment, {}, no_inputs, {}, {});

  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int round = 0; round < 1500; ++round) {
      const Box box = RandomBox(random);
      const int64_t bytes = int64_t{1} << round % 5;
      const std::string source = noise.substr(round, box.source_elements * bytes);
      ASSERT_EQ(std::ssize(source), box.source_elements * bytes);
      std::string expected(box.target_elements * bytes, '.');
      std::string actual = expected;
      CopyNaively(box, 0, bytes, source.data() + box.source.offset * bytes, expected.data());
      const StridedCopy copy(bytes, box.sizes, box.source, box.target);
      ASSERT_TRUE(copy.Run(context, source.data(), actual.data()).ok());
      ASSERT_TRUE(actual == expected)
          << hwy::TargetName(target) << ", " << bytes << " bytes, sizes " << FormatInts(box.sizes)
          << " from " << FormatInts(box.source.strides) << " to " << FormatInts(box.target.strides);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace
}  // namespace tensord::layout
