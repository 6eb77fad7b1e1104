#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "kernels/linalg/shared_pass.h"
#include "server/engine/run/execution.h"

namespace tensord {

// Executions that go in step, so that they share their passes over the weights. Every other node
// runs for each of them alone, with its own memory, cancellation and errors. Not thread-safe.
class Batch {
 public:
  class Member {
   public:
    // `rows` is what it counts for in company().
    Member(Execution& execution, int64_t rows) : execution_(execution), rows_(rows) {}

    // Once it has left. If OK, the execution is past its last shared pass.
    const absl::Status& status() const { return status_; }

    int64_t rows() const { return rows_; }

    // The most rows that it was in a batch with, its own included.
    int64_t company() const { return company_; }

   private:
    friend class Batch;

    const Binding& binding() const { return *execution_.invocation().binding; }
    bool done() const { return !status_.ok() || passes_ == binding().shared_nodes.size(); }
    SharedPass::Share share() { return {execution_.step()->plan().shared_pass.get(), &*context_}; }
    absl::Status ReachNextPass();
    void EndPass();

    Execution& execution_;
    const int64_t rows_;
    int64_t company_ = rows_;
    absl::Status status_;
    size_t passes_ = 0;                  // That are behind it.
    std::optional<RunContext> context_;  // While it is at one.
    int parts_done_ = 0;
  };

  // Whether a call would take much less time in company.
  static bool Pays(const Invocation& invocation);

  std::span<Member* const> members() const { return members_; }

  // A newcomer joins in the middle of the first pass, and gets the parts that it missed last. Once
  // anyone is beyond that pass, it would hold the others up for too long.
  bool HasRoomFor(const Member& newcomer) const;
  void Add(Member& member) { members_.push_back(&member); }

  // Runs up to and including one part of a pass, and gives the members that leave.
  std::vector<Member*> Advance(const Environment& environment);

 private:
  void RunPart(const Environment& environment);

  std::vector<Member*> members_;  // In order of arrival.
  int next_part_ = 0;
};

}  // namespace tensord
