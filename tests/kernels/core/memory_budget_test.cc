#include "kernels/core/memory_budget.h"

#include <gtest/gtest.h>

#include <memory>
#include <thread>
#include <vector>

#include "kernels/core/tensor.h"
#include "tests/support/tensor_testing.h"

namespace tensord::testing {
namespace {

TEST(MemoryBudget, TellsWhatCanFitLaterFromWhatNeverCan) {
  MemoryBudget budget(1000);
  const auto first = std::make_shared<MemoryAccount>(budget);
  const auto capped = std::make_shared<MemoryAccount>(budget, 500);
  const MemoryCharge held = ValueOf(MemoryCharge::Make(first, 700));
  EXPECT_TRUE(absl::IsUnavailable(MemoryCharge::Make(capped, 301).status()));
  EXPECT_TRUE(absl::IsResourceExhausted(MemoryCharge::Make(capped, 501).status()));
  EXPECT_TRUE(absl::IsResourceExhausted(MemoryCharge::Make(first, 301).status()));
  EXPECT_EQ(budget.used(), 700);
}

TEST(MemoryBudget, ChargesComeOutOfAReservation) {
  MemoryBudget budget(1000);
  const auto account = std::make_shared<MemoryAccount>(budget);
  ASSERT_TRUE(IsOk(account->Reserve(800)));
  const MemoryCharge charge = ValueOf(MemoryCharge::Make(account, 300));
  EXPECT_EQ(budget.used(), 800);
  account->Unreserve();
  EXPECT_EQ(budget.used(), 300);
}

TEST(MemoryBudget, ThreadsNeverPassTheLimitAndGiveEverythingBack) {
  MemoryBudget budget(1 << 20);
  const auto shared = std::make_shared<MemoryAccount>(budget);
  std::vector<std::jthread> threads;
  for (const auto& account : {shared, shared, std::make_shared<MemoryAccount>(budget)}) {
    threads.emplace_back([&budget, account] {
      for (int64_t count = 0; count < 150'000; count += 77) {
        const auto tensor = Tensor::Allocate({DType::kFloat32, {count}}, account);
        EXPECT_LE(budget.used(), budget.limit());
        EXPECT_GE(budget.used(), tensor.ok() ? tensor->bytes() : 0);
      }
    });
  }
  threads.clear();
  EXPECT_EQ(budget.used(), 0);
}

}  // namespace
}  // namespace tensord::testing
