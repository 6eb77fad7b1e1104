#include "kernels/core/memory_budget.h"

#include <algorithm>
#include <utility>

#include "kernels/core/shape.h"
#include "kernels/core/status_macros.h"

namespace tensord {

MemoryBudget::MemoryBudget(int64_t limit, std::function<void()> on_release)
    : limit_(limit), on_release_(std::move(on_release)) {}

bool MemoryBudget::TryTake(int64_t bytes) {
  int64_t used = used_.load();
  do {
    if (bytes > limit_ - used) return false;
  } while (!used_.compare_exchange_weak(used, used + bytes));
  return true;
}

MemoryAccount::MemoryAccount(MemoryBudget& budget, int64_t cap)
    : budget_(budget), cap_(std::min(cap, budget.limit())) {}

MemoryAccount::~MemoryAccount() { Unreserve(); }

int64_t MemoryAccount::charged() const {
  const std::lock_guard lock(mutex_);
  return charged_;
}

int64_t MemoryAccount::held() const {
  const std::lock_guard lock(mutex_);
  return std::max(charged_, reserved_);
}

absl::Status MemoryAccount::Reserve(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  const int64_t total = SaturatingAdd(charged_, bytes);
  RETURN_IF_ERROR(Hold(total));
  reserved_ = std::max(reserved_, total);
  return absl::OkStatus();
}

absl::Status MemoryAccount::Charge(int64_t bytes) {
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(Hold(SaturatingAdd(charged_, bytes)));
  charged_ += bytes;
  return absl::OkStatus();
}

void MemoryAccount::Unreserve() { Lower(0, /*unreserve=*/true); }
void MemoryAccount::Refund(int64_t bytes) { Lower(bytes, /*unreserve=*/false); }

absl::Status MemoryAccount::Hold(int64_t total) {
  const int64_t more = total - std::max(charged_, reserved_);
  if (more <= 0) return absl::OkStatus();
  if (total > cap_) {
    return ResourceExhausted("needs %s of memory, and the %s is %s", FormatBytes(total),
                             cap_ < budget_.limit() ? "session's memory limit" : "memory limit",
                             FormatBytes(cap_));
  }
  if (!budget_.TryTake(more)) {
    return Unavailable("needs %s more memory, and %s of the %s limit is in use; try again later",
                       FormatBytes(more), FormatBytes(budget_.used()),
                       FormatBytes(budget_.limit()));
  }
  return absl::OkStatus();
}

void MemoryAccount::Lower(int64_t refund, bool unreserve) {
  int64_t freed = 0;
  {
    const std::lock_guard lock(mutex_);
    const int64_t before = std::max(charged_, reserved_);
    charged_ -= refund;
    if (unreserve) reserved_ = 0;
    freed = before - std::max(charged_, reserved_);
  }
  if (freed == 0) return;
  budget_.used_ -= freed;
  if (budget_.on_release_) budget_.on_release_();
}

absl::StatusOr<MemoryCharge> MemoryCharge::Make(const AccountPtr& account, int64_t bytes) {
  MemoryCharge charge;
  if (account == nullptr) return charge;
  if (bytes < 0) return ResourceExhausted("the memory needed overflows");
  RETURN_IF_ERROR(account->Charge(bytes));
  charge.account_ = account;
  charge.bytes_ = bytes;
  return charge;
}

MemoryCharge::MemoryCharge(MemoryCharge&& other) noexcept
    : account_(std::move(other.account_)), bytes_(std::exchange(other.bytes_, 0)) {}

MemoryCharge& MemoryCharge::operator=(MemoryCharge&& other) noexcept {
  MemoryCharge taken(std::move(other));
  std::swap(account_, taken.account_);
  std::swap(bytes_, taken.bytes_);
  return *this;
}

MemoryCharge::~MemoryCharge() {
  if (account_ != nullptr) account_->Refund(bytes_);
}

}  // namespace tensord
