#include "kernels/core/thread_pool.h"

#include <gmock/gmock.h>

#include <atomic>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "tests/support/tensor_testing.h"

namespace tensord::testing {
namespace {

using ::testing::Each;

constexpr Nanoseconds kLong = 100 * kMaxShortCost;

absl::Status Loop(ThreadPool& pool, int64_t count, Nanoseconds cost, BlockFunction block,
                  const Cancellation& cancellation = {}) {
  absl::Status status;
  pool.Run([&] { status = pool.ParallelFor(count, cost, cancellation, block); });
  return status;
}

TEST(ThreadPool, VisitsEveryItemOnceForManyCallersAtATime) {
  ThreadPool pool(3);
  std::vector<std::jthread> callers;
  for (const Nanoseconds cost : {0.0, 1.0, 1e3, 1e9}) {
    callers.emplace_back([&pool, cost] {
      for (const int64_t count : {0, 1, 2, 3, 17, 1000, 20'001}) {
        std::vector<int> visits(count);
        EXPECT_TRUE(IsOk(Loop(pool, count, cost, [&](int64_t begin, int64_t end, int) {
          for (int64_t i = begin; i < end; ++i) ++visits[i];
          return absl::OkStatus();
        })));
        EXPECT_THAT(visits, Each(1));
      }
    });
  }
}

TEST(ThreadPool, RunsCostlyBlocksSideBySideInSlotsOfTheirOwn) {
  ThreadPool pool(3);
  std::latch all_running(3);
  std::vector<int> uses(3);
  EXPECT_TRUE(IsOk(Loop(pool, 3, kLong, [&](int64_t, int64_t, int slot) {
    ++uses.at(slot);
    all_running.arrive_and_wait();
    return absl::OkStatus();
  })));
  EXPECT_THAT(uses, Each(1));
}

TEST(ThreadPool, KeepsCheapWorkInOneBlock) {
  ThreadPool pool(3);
  std::atomic<int> blocks = 0;
  EXPECT_TRUE(IsOk(Loop(pool, 1000, 1, [&](int64_t, int64_t, int) {
    ++blocks;
    return absl::OkStatus();
  })));
  EXPECT_EQ(blocks, 1);
}

TEST(ThreadPool, NestsLoops) {
  ThreadPool pool(3);
  std::atomic<int64_t> total = 0;
  EXPECT_TRUE(IsOk(Loop(pool, 20, kLong, [&](int64_t, int64_t, int) {
    return Loop(pool, 500, 1e4, [&](int64_t begin, int64_t end, int) {
      total += end - begin;
      return absl::OkStatus();
    });
  })));
  EXPECT_EQ(total, 20 * 500);
}

TEST(ThreadPool, ReportsTheFirstFailureInOrder) {
  ThreadPool pool(4);
  for (int round = 0; round < 50; ++round) {
    const absl::Status status = Loop(pool, 100, kLong, [](int64_t item, int64_t, int) {
      return item < 20 ? absl::OkStatus() : absl::InvalidArgumentError(std::to_string(item));
    });
    EXPECT_EQ(status.message(), "20");
  }
}

TEST(ThreadPool, StopsAnEndlessLoopThatIsCancelled) {
  ThreadPool pool(2);
  Cancellation cancellation;
  const auto cancel = [&](int64_t, int64_t, int) {
    cancellation.Cancel();
    return absl::OkStatus();
  };
  EXPECT_TRUE(absl::IsCancelled(Loop(pool, int64_t{1} << 60, 1, cancel, cancellation)));
}

TEST(ThreadPool, RunsAShortTaskWhileALongOneHasEveryWorker) {
  ThreadPool pool(2);
  Cancellation cancellation;
  std::atomic<bool> submitted = false;
  const auto block = [&](int64_t, int64_t, int) {
    if (!submitted.exchange(true)) pool.Submit(1, nullptr, [&] { cancellation.Cancel(); });
    return absl::OkStatus();
  };
  EXPECT_TRUE(absl::IsCancelled(Loop(pool, int64_t{1} << 60, 1e3, block, cancellation)));
}

TEST(ThreadPool, FinishesItsQueueBeforeItEnds) {
  std::atomic<int> done = 0;
  {
    ThreadPool pool(2);
    for (int i = 0; i < 1000; ++i) pool.Submit(i % 2 == 0 ? 1 : kLong, nullptr, [&] { ++done; });
  }
  EXPECT_EQ(done, 1000);
}

}  // namespace
}  // namespace tensord::testing
