#include <fstream>
#include <optional>
#include <utility>

#include "tests/client/cpp/client_testing.h"

namespace tensord::testing {
namespace {

using absl::StatusCode;
using client::Client;
using client::Computation;
using client::Outputs;
using client::Progress;

v1::Graph ClampGraph() {
  client::GraphBuilder graph;
  const std::string x = graph.Input("x", DType::kFloat32, {-1});
  const std::string positive = graph.Node("positive", "Relu", {{"x", x}});
  const std::string limit = graph.Constant("limit", Literal("2"));
  return graph.Build({graph.Node("y", "Minimum", {{"a", positive}, {"b", limit}}), positive});
}

TEST(Client, RunsKernels) {
  const ServerProcess server;
  const Client client = ClientOf(server);
  EXPECT_TRUE(
      TensorsMatch(ValueOf(client.Run("Minimum", {{"a", Literal("[1,5,3]")}, {"b", Literal("2")}})),
                   Literal("[1,2,2]")));

  const Outputs top =
      ValueOf(client.Execute(Computation::Kernel("TopK", {{"k", 2}}), {{"x", Literal("[1,5,3]")}}));
  EXPECT_EQ(top.names, (std::vector<std::string>{"values", "indices"}));
  EXPECT_TRUE(TensorsMatch(top.tensors.at(1), Literal("int32:[1,2]")));
}

TEST(Client, CarriesEveryDTypeAndSizeWithinAndBeyondOneMessage) {
  const ServerProcess server({"--max_request_size=256KiB"});
  const Client client = ClientOf(server);
  for (DType dtype : kAllDTypes) {
    for (int64_t count : {0, 1, 20'000, 700'001}) {
      const Tensor x = RandomTensor({dtype, {count}}, count, -100, 100);
      EXPECT_TRUE(TensorsMatch(ValueOf(client.Run("Identity", {{"x", x}})), x));
    }
  }
}

TEST(Client, RunsGraphsAndModelsWithinAndBeyondOneMessage) {
  const ScratchFolder models;
  std::ofstream(models.path + "/clamp.binpb") << ClampGraph().SerializeAsString();
  const ServerProcess server({"--models=" + models.path, "--max_request_size=256KiB"});
  const Client client = ClientOf(server);
  const std::string digest = ValueOf(client.ListModels("clamp")).at(0).digest();

  for (const std::string type : {"float32[3]:", "float32[300000]:"}) {
    for (const auto& [computation, expected_digest] :
         {std::pair(Computation::Graph(ClampGraph()), std::string()),
          std::pair(Computation::Model("clamp"), digest)}) {
      const Outputs outputs = ValueOf(client.Execute(computation, {{"x", Literal(type + "5")}}));
      EXPECT_EQ(outputs.names, (std::vector<std::string>{"y", "positive"}));
      EXPECT_TRUE(TensorsMatch(outputs.tensors.at(0), Literal(type + "2")));
      EXPECT_TRUE(TensorsMatch(outputs.tensors.at(1), Literal(type + "5")));
      EXPECT_EQ(outputs.model_digest, expected_digest);
    }
  }
}

TEST(Client, PassesOnErrors) {
  const ServerProcess server({"--memory_limit=64MiB", "--max_request_size=1MiB"});
  const Client client = ClientOf(server);
  const Tensor x = Literal("[1,2]");
  const struct {
    const char* name;
    const char* kernel;
    client::Named<Tensor> inputs;
    StatusCode code;
    const char* error;
  } cases[] = {
      {"unknown kernel", "relu", {{"x", x}}, StatusCode::kNotFound, "Relu"},
      {"shapes", "Add", {{"a", x}, {"b", Literal("[1,2,3]")}}, StatusCode::kInvalidArgument, "[3]"},
      {"no value", "Relu", {{"x", Tensor()}}, StatusCode::kInvalidArgument, "has no value"},
      {"twice", "Relu", {{"x", x}, {"x", x}}, StatusCode::kInvalidArgument, "given twice"},
      {"beyond the memory limit",
       "Relu",
       {{"x", Literal("float32[20000000]:1")}},
       StatusCode::kResourceExhausted,
       "MiB"},
      {"a string beyond one message",
       "Identity",
       {{"x", Literal('"' + std::string(2 << 20, 's') + '"')}},
       StatusCode::kResourceExhausted,
       "in one message"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    EXPECT_TRUE(IsError(client.Run(c.kernel, c.inputs).status(), c.code, c.error));
  }
}

TEST(Client, DescribesTheServer) {
  const ServerProcess server({"--workers=3"});
  const Client client = ClientOf(server);
  EXPECT_TRUE(ValueOf(client.IsServing()));
  EXPECT_EQ(ValueOf(client.GetServerInfo()).workers(), 3);
  EXPECT_EQ(ValueOf(client.ListKernels("Log")).at(0).name(), "Log");
  EXPECT_GT(ValueOf(client.ListKernels()).size(), 100);
  EXPECT_TRUE(ValueOf(client.ListModels()).empty());
}

TEST(Client, RefusesBadOptions) {
  const struct {
    const char* name;
    client::ClientOptions options;
    const char* error;
  } cases[] = {
      {"URL", {.address = "http://localhost:1"}, "HOST:PORT"},
      {"line break in the token", {.token = "a\r\nb: c"}, "one line"},
      {"no attempts", {.max_attempts = 0}, "at least 1"},
      {"half an identity", {.tls = client::TlsOptions{.cert_file = "a"}}, "together"},
      {"missing file", {.tls = client::TlsOptions{.ca_file = "/no/ca"}}, "/no/ca: No such file"},
      {"not PEM", {.tls = client::TlsOptions{.ca_file = "/dev/null"}}, "not a PEM file"},
  };
  for (const auto& c : cases) {
    SCOPED_TRACE(c.name);
    EXPECT_TRUE(IsError(Client::Create(c.options).status(), StatusCode::kInvalidArgument, c.error));
  }
}

TEST(Client, DoesNotWaitForAServerThatWasNeverThere) {
  const ScratchFolder folder;
  const Client client = ValueOf(
      Client::Create({.address = "unix:" + folder.path + "/none", .max_attempts = 1'000'000}));
  EXPECT_TRUE(IsError(client.IsServing().status(), StatusCode::kUnavailable, "cannot reach unix:"));
}

TEST(Client, TakesTurnsAmongReplicasAndOutlivesOne) {
  ServerProcess first({"--workers=1"});
  const ServerProcess second({"--workers=2"});
  const Client client =
      ValueOf(Client::Create({.address = "ipv4:" + first.address() + "," + second.address()}));
  for (int workers : {1, 2, 1}) {
    int calls = 0;
    while (ValueOf(client.GetServerInfo()).workers() != workers) ASSERT_LT(++calls, 100'000);
  }
  first.Stop(SIGKILL);
  for (int i = 0; i < 10; ++i) EXPECT_EQ(ValueOf(client.GetServerInfo()).workers(), 2);
}

TEST(Client, SendsACallAgainWhoseServerDiedInMidTransfer) {
  const ScratchFolder folder;
  const Tensor x = RandomTensor({DType::kFloat64, {8 << 20}}, 1);
  for (const auto& [limit, while_sending] :
       {std::pair("256MiB", false), std::pair("2MiB", false), std::pair("2MiB", true)}) {
    const std::vector<std::string> flags = {"--listen=unix:" + folder.path + "/socket",
                                            std::string("--max_request_size=") + limit};
    std::optional<ServerProcess> server(flags);
    bool restarted = false;
    const auto restart_once = [&, sending = while_sending](const Progress& progress) {
      if (progress.sending != sending || progress.total_bytes < x.bytes()) return;
      if (!std::exchange(restarted, true)) server.emplace(flags);
    };
    const Tensor y =
        ValueOf(ClientOf(*server).Run("Identity", {{"x", x}}, {}, {.on_progress = restart_once}));
    EXPECT_TRUE(restarted);
    EXPECT_TRUE(TensorsMatch(y, x));
  }
}

}  // namespace
}  // namespace tensord::testing
