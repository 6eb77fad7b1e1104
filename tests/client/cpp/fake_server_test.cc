// What the client does with answers that a healthy tensord does not give.

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <stop_token>

#include "google/protobuf/text_format.h"
#include "grpcpp/generic/async_generic_service.h"
#include "grpcpp/security/server_credentials.h"
#include "grpcpp/server_builder.h"
#include "proto/methods.h"
#include "proto/wire.h"
#include "tests/client/cpp/client_testing.h"

namespace tensord::testing {
namespace {

using absl::StatusCode;
using namespace std::chrono_literals;

class Answer : public grpc::ServerGenericBidiReactor {
 public:
  // Says nothing until the call is cancelled.
  Answer() : silent_(true) {}
  explicit Answer(StatusCode code) { Finish({static_cast<grpc::StatusCode>(code), "as planned"}); }
  explicit Answer(const google::protobuf::Message& message) : bytes_(Serialize(message)) {
    StartWriteAndFinish(&bytes_, {}, grpc::Status::OK);
  }

  void OnCancel() override {
    if (silent_) Finish(grpc::Status::CANCELLED);
  }
  void OnDone() override { delete this; }

 private:
  bool silent_ = false;
  grpc::ByteBuffer bytes_;
};

Answer* Chunk(const std::string& text) {
  v1::OutputChunk chunk;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &chunk));
  return new Answer(chunk);
}

class FakeServer : public grpc::CallbackGenericService {
 public:
  using Handler = std::function<Answer*(int call, const grpc::GenericCallbackServerContext&)>;

  explicit FakeServer(Handler handler) : handler_(std::move(handler)) {
    grpc::ServerBuilder builder;
    builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port_);
    server_ = builder.RegisterCallbackGenericService(this).BuildAndStart();
  }

  int calls() const { return calls_; }

  absl::Status Call(client::ClientOptions options = {}, const client::CallOptions& call = {},
                    const Tensor& x = Literal("1")) const {
    options.address = "127.0.0.1:" + std::to_string(port_);
    return ValueOf(client::Client::Create(options)).Run("Abs", {{"x", x}}, {}, call).status();
  }

 private:
  grpc::ServerGenericBidiReactor* CreateReactor(grpc::GenericCallbackServerContext* call) override {
    return handler_(calls_++, *call);
  }

  const Handler handler_;
  std::atomic<int> calls_ = 0;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

TEST(Retries, CoverOnlyFailuresThatMayPass) {
  const std::pair<StatusCode, int> cases[] = {
      {StatusCode::kUnavailable, 3},       {StatusCode::kCancelled, 3},
      {StatusCode::kInternal, 3},          {StatusCode::kUnknown, 3},
      {StatusCode::kInvalidArgument, 1},   {StatusCode::kNotFound, 1},
      {StatusCode::kResourceExhausted, 1}, {StatusCode::kUnauthenticated, 1}};
  for (const auto& c : cases) {
    const FakeServer server([&](int, const auto&) { return new Answer(c.first); });
    EXPECT_TRUE(IsError(server.Call({.max_attempts = 3}), c.first, "as planned"));
    EXPECT_EQ(server.calls(), c.second) << c.first;
  }
}

TEST(Retries, EndWithinTheTimeout) {
  const FakeServer server([](int, const auto&) { return new Answer(StatusCode::kUnavailable); });
  const absl::Status status = server.Call({.max_attempts = 1'000'000}, {.timeout = 300ms});
  EXPECT_TRUE(absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status)) << status;
  EXPECT_LT(server.calls(), 10);
}

TEST(Calls, EndAtTheirTimeoutOrOnAStopRequest) {
  const FakeServer silent([](int, const auto&) { return new Answer(); });
  EXPECT_TRUE(absl::IsDeadlineExceeded(silent.Call({}, {.timeout = 50ms})));

  std::stop_source stop;
  const FakeServer stopping([&](int, const auto&) {
    stop.request_stop();
    return new Answer();
  });
  EXPECT_TRUE(absl::IsCancelled(stopping.Call({}, {.stop = stop.get_token()})));
  EXPECT_EQ(stopping.calls(), 1);
}

TEST(Calls, SendTheTokenAndDeclareLargeRequests) {
  const FakeServer server([](int call, const grpc::GenericCallbackServerContext& context) {
    const auto header = [&](const char* name) {
      const auto found = context.client_metadata().find(name);
      if (found == context.client_metadata().end()) return std::string("0");
      return std::string(found->second.begin(), found->second.end());
    };
    EXPECT_EQ(header(kAuthorizationHeader), "Bearer secret");
    EXPECT_NEAR(std::stoi(header(kRequestBytesHeader)), call == 2 ? 400'050 : 0, 50);
    v1::GetServerInfoResponse info;
    info.set_max_request_bytes(1 << 20);
    return context.method() == kGetServerInfoMethod
               ? new Answer(info)
               : Chunk("tensor { dtype: DT_FLOAT float_val: 1 }");
  });
  EXPECT_TRUE(IsOk(server.Call({.token = "secret"})));
  EXPECT_TRUE(IsOk(server.Call({.token = "secret"}, {}, Literal("float32[100000]:1"))));
  EXPECT_EQ(server.calls(), 3);
}

TEST(Calls, RefuseMalformedAnswers) {
  const std::pair<const char*, const char*> cases[] = {
      {"tensor { dtype: DT_FLOAT tensor_shape { dim { size: 2 } } float_val: 1 }", "ends within"},
      {"tensor { dtype: DT_FLOAT float_val: [1, 2] }", "overruns"},
      {"tensor { dtype: DT_FLOAT float_val: 1 } offset: 1", "offset must be 0"},
      {"tensor { dtype: DT_FLOAT float_val: 1 } index: 1", "a chunk of output 1"},
      {"tensor { float_val: 1 }", "dtype is missing"},
  };
  for (const auto& c : cases) {
    const FakeServer server([&](int, const auto&) { return Chunk(c.first); });
    EXPECT_TRUE(IsError(server.Call(), StatusCode::kDataLoss, c.second));
  }
}

}  // namespace
}  // namespace tensord::testing
