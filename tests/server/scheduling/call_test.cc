// Calls, their jobs and their supervisor, on a transport that is only a thread.

#include "server/scheduling/call.h"

#include <future>
#include <memory>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "server/scheduling/supervisor.h"
#include "tests/support/tensor_testing.h"

namespace tensord {
namespace {

using absl::StatusCode;
using testing::IsError;
using testing::IsOk;

constexpr int64_t kMiB = 1 << 20;

struct Server {
  explicit Server(absl::Duration timeout = absl::Hours(1))
      : supervisor({timeout, timeout, timeout}, admission, nullptr) {}

  Admission admission{
      {.memory_limit = 100 * kMiB, .max_waiting = 1000, .timeout = std::chrono::hours(1)}};
  Supervisor supervisor;
  ThreadPool pool{2};
  ThreadPool network{1};
};

enum class Peer : uint8_t { kPrompt, kNeverSends, kNeverReads };

// All its state belongs to the network's one thread.
class FakeCall : public Call {
 public:
  static std::future<absl::Status> Start(Server& server, Peer peer, int64_t bytes) {
    auto owned = std::make_unique<FakeCall>(server, peer);
    FakeCall& call = *owned;
    std::future<absl::Status> outcome = call.outcome_.get_future();
    server.supervisor.Add(std::move(owned));
    call.Run(call.Handle(bytes));
    return outcome;
  }

  std::optional<std::string_view> Header(std::string_view) const override { return std::nullopt; }
  std::string PeerAddress() const override { return ""; }

  FakeCall(Server& server, Peer peer)
      : Call(server.pool, server.admission, Tenure::kCall, 100 * kMiB),
        server_(server),
        peer_(peer) {}

 private:
  Task<absl::Status> Handle(int64_t bytes) {
    const bool read = co_await Read(Wait::kRequest);
    if (!read) co_return absl::CancelledError("no request");
    const absl::Status reserved = co_await job().Reserve(bytes);
    if (!reserved.ok()) co_return reserved;
    const absl::Status computing = co_await job().Compute(kMaxShortCost);
    if (!computing.ok()) co_return computing;
    const bool written = co_await Write();
    co_return written ? absl::OkStatus() : absl::CancelledError("no reader");
  }

  void BeginRead() override { Begin(Peer::kNeverSends); }
  void BeginWrite() override { Begin(Peer::kNeverReads); }
  void Sever() override {
    server_.network.Submit(0, nullptr, [stuck = stuck_] { FailTransfer(*stuck); });
  }
  void SendStatus(const absl::Status& /*status*/) override {
    server_.network.Submit(0, nullptr, [this] {
      FailTransfer(*stuck_);
      std::promise<absl::Status> outcome = std::move(outcome_);
      const absl::Status ended = status();
      server_.supervisor.Delete(*this);
      outcome.set_value(ended);
    });
  }

  void Begin(Peer stalls) {
    server_.network.Submit(0, nullptr, [this, stalls] {
      if (peer_ == stalls) {
        *stuck_ = this;
      } else {
        OnTransferred(true);
      }
    });
  }
  static void FailTransfer(FakeCall*& stuck) {
    if (stuck != nullptr) std::exchange(stuck, nullptr)->OnTransferred(false);
  }

  Server& server_;
  const Peer peer_;
  const std::shared_ptr<FakeCall*> stuck_ = std::make_shared<FakeCall*>();
  std::promise<absl::Status> outcome_;
};

TEST(CallTest, CallsThatDoNotFitTogetherAllEnd) {
  Server server;
  std::vector<std::future<absl::Status>> outcomes(300);
  for (auto& outcome : outcomes) outcome = FakeCall::Start(server, Peer::kPrompt, 40 * kMiB);
  for (auto& outcome : outcomes) EXPECT_TRUE(IsOk(outcome.get()));
  EXPECT_EQ(server.admission.budget().used(), 0);
}

TEST(CallTest, APeerThatStallsIsCutOffAndItsMemoryFreed) {
  Server server(absl::Milliseconds(20));
  for (const Peer peer : {Peer::kNeverSends, Peer::kNeverReads}) {
    EXPECT_EQ(FakeCall::Start(server, peer, 90 * kMiB).get().code(), StatusCode::kDeadlineExceeded);
    EXPECT_EQ(server.admission.budget().used(), 0);
  }
}

TEST(CallTest, AnAbortEndsCallsWhereverTheyAre) {
  Server server;
  std::vector<std::future<absl::Status>> outcomes;
  for (int i = 0; i < 300; ++i) {
    outcomes.push_back(
        FakeCall::Start(server, i % 2 == 0 ? Peer::kNeverSends : Peer::kNeverReads, 10 * kMiB));
  }
  while (server.supervisor.calls() > 0) {
    server.supervisor.AbortAll(absl::UnavailableError("closing"));
    std::this_thread::yield();
  }
  for (auto& outcome : outcomes)
    EXPECT_TRUE(IsError(outcome.get(), StatusCode::kUnavailable, "closing"));
  EXPECT_EQ(server.admission.budget().used(), 0);
}

}  // namespace
}  // namespace tensord
