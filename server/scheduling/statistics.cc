#include "server/scheduling/statistics.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace tensord {
namespace {

constexpr int64_t kMaxExactBatch = 256;

}  // namespace

PhaseTimes& PhaseTimes::operator+=(const PhaseTimes& other) {
  std::ranges::transform(times_, other.times_, times_.begin(), std::plus());
  return *this;
}

Clock::duration PhaseTimes::total() const { return std::reduce(times_.begin(), times_.end()); }

Statistics::Totals Statistics::totals() const {
  const std::lock_guard lock(mutex_);
  return totals_;
}

void Meter::NoteBatch(int64_t own_rows, int64_t all_rows) {
  own_rows_ = own_rows;
  all_rows_ = all_rows;
}

void Meter::Lap() {
  const Clock::time_point now = Clock::now();
  times_[paused_ ? Phase::kQueue : phase_] += now - std::exchange(since_, now);
}

void Meter::Enter(Phase phase) {
  Lap();
  phase_ = phase;
}

void Meter::Pause() {
  if (paused_) return;
  Lap();
  paused_ = true;
  if (statistics_ != nullptr) ++statistics_->queued_;
}

void Meter::Resume() {
  if (!paused_) return;
  Lap();
  paused_ = false;
  if (statistics_ != nullptr) --statistics_->queued_;
}

void Meter::End(const absl::Status& status) {
  if (statistics_ == nullptr) return;
  Lap();
  const std::shared_ptr<Statistics> statistics = std::move(statistics_);
  const std::lock_guard lock(statistics->mutex_);
  Statistics::Totals& totals = statistics->totals_;
  totals.last_call = std::chrono::system_clock::now();
  if (!status.ok()) {
    ++totals.failures[status.code()];
    totals.failed_time += times_.total();
    return;
  }
  ++totals.successes;
  totals.times += times_;
  totals.rows += own_rows_;
  totals.batches += static_cast<double>(own_rows_) / static_cast<double>(all_rows_);
  const auto rounded = static_cast<int64_t>(std::bit_floor<uint64_t>(all_rows_));
  totals.rows_by_batch[all_rows_ <= kMaxExactBatch ? all_rows_ : rounded] += own_rows_;
}

}  // namespace tensord
