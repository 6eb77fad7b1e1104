#include "kernels/core/mapped_pages.h"

#include <gtest/gtest.h>

#include <cstring>
#include <vector>

#include "kernels/core/block_allocator.h"

namespace tensord::testing {
namespace {

constexpr int64_t kBytes = 8 * kHugePageBytes;

TEST(MappedPages, CountUntilTouchedOrUnmapped) {
  TrimBlockCache();
  std::byte* const pages = MapPages(kBytes);
  ASSERT_NE(pages, nullptr);
  EXPECT_TRUE(UntouchedPagesFit(kBytes));
  EXPECT_FALSE(UntouchedPagesFit(kBytes - 1));

  std::memset(pages, 1, kBytes / 2);
  EXPECT_TRUE(UntouchedPagesFit(kBytes / 2));
  EXPECT_FALSE(UntouchedPagesFit(kBytes / 2 - 1));
  EXPECT_EQ(LargeMappedBytes(), kBytes);

  UnmapPages(pages, kBytes);
  EXPECT_EQ(LargeMappedBytes(), 0);
  EXPECT_TRUE(UntouchedPagesFit(0));
  EXPECT_FALSE(UntouchedPagesFit(-1));
}

TEST(MappedPages, LargeOnesPassTheGateOnceTheyCount) {
  TrimBlockCache();
  std::vector<bool> counted;
  SetMappingGate([&counted] { counted.push_back(!UntouchedPagesFit(kBytes - 1)); });
  for (const int64_t bytes : {kHugePageBytes / 2, kBytes}) UnmapPages(MapPages(bytes), bytes);
  SetMappingGate(nullptr);
  UnmapPages(MapPages(kBytes), kBytes);
  EXPECT_EQ(counted, std::vector{true});
}

}  // namespace
}  // namespace tensord::testing
