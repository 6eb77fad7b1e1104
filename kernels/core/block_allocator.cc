#include "kernels/core/block_allocator.h"

#include <sanitizer/asan_interface.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <mutex>
#include <vector>

#include "kernels/core/mapped_pages.h"

namespace tensord {
namespace {

constexpr int64_t kMinMappedBytes = 64 << 10;

// A mapped block starts somewhere in its first page. Loads and stores a whole number of pages apart
// get in each other's way, and make memcpy run backwards.
constexpr int64_t kPageBytes = 4096;
constexpr int64_t kStaggerBytes = 320;

// Bounds the search for a block of the right size.
constexpr size_t kMaxCachedBlocks = 512;

// Poisoning cannot be cancelled, so tests of cancellation must not wait long for it.
constexpr int64_t kMaxPoisonedBytes = 8 << 20;

std::atomic<bool> poison_blocks = false;

constexpr int64_t RoundUp(int64_t bytes, int64_t step) { return (bytes + step - 1) / step * step; }

class BlockCache {
 public:
  static BlockCache& Get() {
    static auto* const cache = new BlockCache;
    return *cache;
  }

  std::byte* Take(int64_t bytes) {
    const std::lock_guard lock(mutex_);
    const auto found = std::find_if(blocks_.begin(), blocks_.end(),
                                    [bytes](const Block& block) { return block.bytes == bytes; });
    if (found == blocks_.end()) return nullptr;
    std::byte* const data = found->data;
    blocks_.erase(found);
    bytes_ -= bytes;
    return data;
  }

  void Put(std::byte* data, int64_t bytes) {
    if (bytes > capacity) {
      Unmap({data, bytes});
      return;
    }
    {
      const std::lock_guard lock(mutex_);
      blocks_.push_front({data, bytes});
      bytes_ += bytes;
    }
    Trim(capacity);
  }

  void Trim(int64_t bytes) {
    std::vector<Block> evicted;
    {
      const std::lock_guard lock(mutex_);
      while (!blocks_.empty() && (bytes_ > bytes || blocks_.size() > kMaxCachedBlocks)) {
        evicted.push_back(blocks_.back());
        bytes_ -= blocks_.back().bytes;
        blocks_.pop_back();
      }
    }
    for (const Block& block : evicted) Unmap(block);
  }

  std::atomic<int64_t> capacity = int64_t{1} << 30;

 private:
  struct Block {
    std::byte* data;
    int64_t bytes;
  };

  static void Unmap(const Block& block) {
    ASAN_UNPOISON_MEMORY_REGION(block.data, block.bytes);
    UnmapPages(block.data, block.bytes);
  }

  std::mutex mutex_;
  std::deque<Block> blocks_;  // The most recently freed first.
  std::atomic<int64_t> bytes_ = 0;
};

// malloc is several times faster than aligned_alloc, so this aligns by hand. The byte before the
// block says how far it was moved.
std::byte* AllocateSmall(int64_t bytes) {
  auto* const start = static_cast<std::byte*>(std::malloc(bytes + kBlockAlignment));
  if (start == nullptr) return nullptr;
  const auto lead = kBlockAlignment - reinterpret_cast<uintptr_t>(start) % kBlockAlignment;
  start[lead - 1] = static_cast<std::byte>(lead);
  ASAN_POISON_MEMORY_REGION(start + lead + bytes, kBlockAlignment - lead);
  return start + lead;
}

std::byte* AllocateMapped(int64_t bytes) {
  const int64_t rounded = BlockBytes(bytes);
  std::byte* block = BlockCache::Get().Take(rounded);
  if (block == nullptr) block = MapPages(rounded);
  if (block == nullptr) return nullptr;
  static std::atomic<uint32_t> turn = 0;
  ASAN_POISON_MEMORY_REGION(block, rounded);
  block += turn++ % (kPageBytes / kStaggerBytes) * kStaggerBytes;
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

}  // namespace

int64_t BlockBytes(int64_t bytes) {
  if (bytes < kMinMappedBytes) return bytes + kBlockAlignment;
  // Sixteen sizes to each doubling, and whole huge pages from there on.
  const auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(bytes)) / 16);
  return RoundUp(bytes, std::min(step, kHugePageBytes)) + kPageBytes;
}

std::byte* AllocateBlock(int64_t bytes) {
  std::byte* const block = bytes < kMinMappedBytes ? AllocateSmall(bytes) : AllocateMapped(bytes);
  if (block != nullptr && poison_blocks.load(std::memory_order_relaxed)) {
    std::memset(block, 0xFF, std::min(bytes, kMaxPoisonedBytes));  // NaN, or the integer -1.
  }
  return block;
}

void FreeBlock(std::byte* block, int64_t bytes) {
  if (bytes < kMinMappedBytes) {
    std::free(block - static_cast<int>(block[-1]));
    return;
  }
  block -= reinterpret_cast<uintptr_t>(block) % kPageBytes;
  ASAN_POISON_MEMORY_REGION(block, BlockBytes(bytes));
  BlockCache::Get().Put(block, BlockBytes(bytes));
}

void SetBlockCacheCapacity(int64_t bytes) {
  BlockCache::Get().capacity = bytes;
  TrimBlockCache(bytes);
}

void TrimBlockCache(int64_t bytes) { BlockCache::Get().Trim(bytes); }
void PoisonBlocksForTesting() { poison_blocks = true; }

}  // namespace tensord
