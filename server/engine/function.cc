#include "server/engine/function.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "kernels/core/status_macros.h"

namespace tensord {

Function::Function(std::shared_ptr<const Graph> graph, AccountPtr account)
    : graph_(std::move(graph)), account_(std::move(account)) {}

absl::StatusOr<absl::InlinedVector<int, 4>> Function::Bind(
    std::span<const std::string_view> names) const {
  return BindInputs(graph_->inputs, names);
}

std::shared_ptr<const Program> Function::Find(std::span<const TensorSpec> inputs) const {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      cache_, [inputs](const Entry& entry) { return entry.program->IsFor(inputs); });
  if (found == cache_.end()) return nullptr;
  std::rotate(cache_.begin(), found, found + 1);
  return cache_.front().program;
}

// No lock is held while planning, which may yield to another call of this function.
absl::StatusOr<std::shared_ptr<const Program>> Function::Plan(
    std::span<const TensorSpec> inputs, const Environment& environment) const {
  if (std::shared_ptr<const Program> cached = Find(inputs)) return cached;
  ASSIGN_OR_RETURN(
      std::shared_ptr<const Program> program,
      Program::Plan(graph_, inputs, {environment.pool, environment.cancellation, account_}));
  if (std::shared_ptr<const Program> planned_meanwhile = Find(inputs)) return planned_meanwhile;
  Keep(program);
  return program;
}

void Function::Keep(std::shared_ptr<const Program> program) const {
  auto charge = MemoryCharge::Make(account_, program->bookkeeping().uncharged_bytes());
  if (!charge.ok()) return;
  std::vector<Entry> evicted;  // Freed after the lock, since giving memory back wakes other calls.
  const std::lock_guard lock(mutex_);
  int64_t bytes = program->bookkeeping().bytes();
  cache_.insert(cache_.begin(), {std::move(program), *std::move(charge)});
  size_t kept = 1;
  for (; kept < std::min(cache_.size(), kMaxPrograms); ++kept) {
    bytes += cache_[kept].program->bookkeeping().bytes();
    if (bytes > kMaxProgramBytes) break;
  }
  std::ranges::move(std::span(cache_).subspan(kept), std::back_inserter(evicted));
  cache_.resize(kept);
}

}  // namespace tensord
