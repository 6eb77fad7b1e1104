#include <stop_token>

#include "tests/client/cpp/client_testing.h"

namespace tensord::testing {
namespace {

using absl::StatusCode;
using client::Computation;
using client::Session;
using client::TensorId;

class SessionTest : public ::testing::Test {
 protected:
  ServerProcess server_;
  std::stop_source stop_;
  Session session_ = ValueOf(ClientOf(server_).OpenSession({.stop = stop_.get_token()}));
};

TEST_F(SessionTest, ComputesOnResidentTensors) {
  const TensorId x = session_.Put(Literal("[1,5,3]"));
  const std::vector<TensorId> top =
      session_.Run(Computation::Kernel("TopK", {{"k", 2}}), {{"x", x}}, 2);
  EXPECT_EQ(ValueOf(session_.Describe(top[1])), (TensorSpec{DType::kInt32, {2}}));
  EXPECT_TRUE(TensorsMatch(ValueOf(session_.Read(top[0])), Literal("[5,3]")));
  session_.Release(x);
  EXPECT_EQ(ValueOf(session_.Sync()).tensors, 2);
  EXPECT_TRUE(IsOk(session_.Close()));
  EXPECT_TRUE(IsError(session_.Read(top[0]).status(), StatusCode::kFailedPrecondition, "closed"));
}

TEST_F(SessionTest, KeepsAnyNumberOfOutputs) {
  const TensorId x = session_.Put(Literal("[1,5,3]"));
  const client::ResidentOutputs parts =
      ValueOf(session_.Execute(Computation::Kernel("Unpack", {{"axis", 0}}), {{"value", x}}));
  const TensorId later = session_.Put(Literal("9"));
  ASSERT_EQ(parts.ids.size(), 3);
  EXPECT_TRUE(TensorsMatch(ValueOf(session_.Read(parts.ids[2])), Literal("3")));
  EXPECT_TRUE(TensorsMatch(ValueOf(session_.Read(later)), Literal("9")));
}

TEST_F(SessionTest, RunsManyCommandsWithoutWaiting) {
  const client::PreparedId add = session_.Prepare(Computation::Kernel("Add"), {"a", "b"});
  const TensorId one = session_.Put(Literal("1"));
  TensorId sum = session_.Put(Literal("0"));
  for (int i = 0; i < 10'000; ++i) {
    session_.Release(std::exchange(sum, session_.Run(add, {sum, one})));
  }
  session_.Release(add);
  EXPECT_TRUE(TensorsMatch(ValueOf(session_.Read(sum)), Literal("10000")));
  EXPECT_EQ(ValueOf(session_.Sync()).tensors, 2);
}

TEST_F(SessionTest, AFailureReachesItsUsersAndTheNextSync) {
  const TensorId x = session_.Put(Literal("[-1,2]"));
  const TensorId bad = session_.Run(Computation::Kernel("Rleu"), {{"x", x}});
  const TensorId worse = session_.Run(Computation::Kernel("Abs"), {{"x", bad}});
  EXPECT_TRUE(IsError(session_.Read(worse).status(), StatusCode::kNotFound, "Rleu"));
  EXPECT_TRUE(IsError(session_.Sync().status(), StatusCode::kNotFound, "Rleu"));

  EXPECT_FALSE(session_.Execute(Computation::Kernel("Abs"), {{"y", x}}).ok());
  EXPECT_TRUE(IsOk(session_.Sync().status()));
  EXPECT_TRUE(TensorsMatch(ValueOf(session_.Read(x)), Literal("[-1,2]")));
}

TEST_F(SessionTest, UnreadErrorsDoNotBlockSending) {
  const Computation unknown = Computation::Kernel(std::string(200, 'k'));
  for (int i = 0; i < 100'000; ++i) session_.Release(session_.Run(unknown, {}));
  EXPECT_TRUE(IsError(session_.Close(), StatusCode::kNotFound, "unknown kernel"));
}

TEST_F(SessionTest, EndsWhenItsServerDies) {
  const TensorId x = session_.Put(Literal("1"));
  server_.Stop(SIGKILL);
  session_.Put(Literal("float32[4000000]:1"));
  EXPECT_TRUE(absl::IsUnavailable(session_.Read(x).status()));
  EXPECT_TRUE(absl::IsUnavailable(session_.Close()));
}

TEST_F(SessionTest, EndsOnAStopRequest) {
  stop_.request_stop();
  EXPECT_TRUE(absl::IsCancelled(session_.Sync().status()));
}

}  // namespace
}  // namespace tensord::testing
