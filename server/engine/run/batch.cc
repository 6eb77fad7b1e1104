#include "server/engine/run/batch.h"

#include <algorithm>

#include "kernels/core/status_macros.h"

namespace tensord {
namespace {

// Beyond these, company gains nothing and pushes the members' values out of the caches.
constexpr size_t kMaxMembers = 64;
constexpr int64_t kMaxRows = 1024;

constexpr Nanoseconds kMinSharedCost = 100e3;
constexpr double kMinSharedFraction = 1.0 / 16;

}  // namespace

absl::Status Batch::Member::ReachNextPass() {
  RETURN_IF_ERROR(execution_.RunUntil(binding().shared_nodes[passes_]));
  RETURN_IF_ERROR(execution_.Load());
  ASSIGN_OR_RETURN(RunContext context, execution_.Open());
  context_.emplace(std::move(context));
  return absl::OkStatus();
}

void Batch::Member::EndPass() {
  context_.reset();
  execution_.Store();
  parts_done_ = 0;
  ++passes_;
}

bool Batch::Pays(const Invocation& invocation) {
  const Binding& binding = *invocation.binding;
  return binding.shared_cost >= std::max(kMinSharedCost, kMinSharedFraction * binding.cost);
}

bool Batch::HasRoomFor(const Member& newcomer) const {
  int64_t rows = newcomer.binding().shared_rows;
  for (const Member* member : members_) {
    if (member->passes_ > 0) return false;
    rows += member->binding().shared_rows;
  }
  return members_.size() < kMaxMembers && rows <= kMaxRows;
}

std::vector<Batch::Member*> Batch::Advance(const Environment& environment) {
  int64_t rows = 0;
  std::vector<Member*> between;
  for (Member* member : members_) {
    rows += member->rows_;
    if (!member->context_ && !member->done()) between.push_back(member);
  }
  const auto catch_up = [&](int64_t begin, int64_t end, int) {
    for (int64_t i = begin; i < end; ++i) between[i]->status_ = between[i]->ReachNextPass();
    return absl::OkStatus();
  };
  environment.pool
      .ParallelFor(std::ssize(between), kHandOverCost, environment.cancellation, catch_up)
      .IgnoreError();
  RunPart(environment);

  std::vector<Member*> leaving;
  for (Member* member : members_) {
    member->company_ = std::max(member->company_, rows);
    if (member->done()) leaving.push_back(member);
  }
  std::erase_if(members_, [](const Member* member) { return member->done(); });
  return leaving;
}

void Batch::RunPart(const Environment& environment) {
  std::vector<Member*> group;
  for (Member* member : members_) {
    if (!member->done()) member->status_ = member->context_->Checkpoint();
    if (!member->done()) group.push_back(member);
  }
  if (group.empty()) return;
  // A pass that has begun is finished first. Then come those who are furthest behind.
  const SharedPass::Share first =
      std::ranges::min(group, {}, [](const Member* member) {
        return std::pair(member->parts_done_ == 0, member->execution_.position());
      })->share();
  std::erase_if(group,
                [&](Member* member) { return !SharedPass::ReadAlike(first, member->share()); });

  std::vector<SharedPass::Share> shares;
  for (Member* member : group) shares.push_back(member->share());
  const int parts = first.pass->parts();
  next_part_ %= parts;
  const bool has_no_company = group.size() == 1 && parts == 1;
  const bool shared = !has_no_company && SharedPass::Run(environment, shares, next_part_++).ok();
  for (Member* member : group) {
    // Whose failure it was shows when each goes alone.
    if (!shared) member->status_ = member->execution_.Compute();
    if (!shared || ++member->parts_done_ == parts) member->EndPass();
  }
}

}  // namespace tensord
