// The Open Inference Protocol at both doors, and Triton's configurations. An input's first byte
// says which.

#include <unistd.h>

#include <array>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "google/protobuf/text_format.h"
#include "server/formats/triton/interface.h"
#include "server/inference/infer.pb.h"
#include "tests/fuzz/fuzzed_server.h"
#include "tests/fuzz/message_mutator.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace tensord::testing {
namespace {

enum Kind : uint8_t { kGrpc, kHttp, kModelBody, kKernelBody, kConfig, kKinds };

// The model "m" takes any tensor.
std::string MakeModels() {
  const std::filesystem::path folder = "/tmp/tensord-fuzz-models-" + std::to_string(getpid());
  std::filesystem::create_directory(folder);
  std::ofstream(folder / "m.json") << R"({"inputs": [{"name": "x"}], "outputs": ["y"],
      "nodes": [{"name": "y", "kernel": "Identity", "inputs": {"x": "x"}}], "format_version": 1})";
  return folder;
}

// What follows a zero byte is binary data.
std::string Post(const char* path, std::string_view body) {
  return absl::StrFormat(
      "POST %s HTTP/1.1\r\nContent-Length: %d\r\nAccept-Encoding: "
      "gzip\r\nInference-Header-Content-Length: %d\r\n\r\n%s",
      path, body.size(), std::min(body.find('\0'), body.size()), body);
}

std::vector<std::string> Seeds() {
  const std::string json =
      R"({"id":"1","inputs":[{"name":"x","datatype":"FP32","shape":[2,2],"data":[[1,2.5],[NaN,"4"]]}],)"
      R"("outputs":[{"name":"y","parameters":{"classification":2,"binary_data":true}}]})";
  const std::string strings = R"({"inputs":[{"name":"x","datatype":"BYTES","shape":[1],)";
  const auto grpc = [](const char* text) {
    inference::ModelInferRequest request;
    google::protobuf::TextFormat::ParseFromString(text, &request);
    return char{kGrpc} + request.SerializeAsString();
  };
  return {
      grpc(
          R"(model_name: "m" inputs {name: "x" datatype: "BYTES" shape: 1} raw_input_contents: "\1\0\0\0a")"),
      grpc(
          R"(model_name: "m" inputs {name: "x" datatype: "INT8" shape: 1 contents {int_contents: 1}}
              outputs {name: "y" parameters {key: "classification" value {int64_param: 1}}})"),
      char{kHttp} + Post("/v2/models/m/versions/1/infer", json),
      char{kHttp} + std::string("GET /v2/models/%6d/config HTTP/1.1\r\nHost: localhost\r\nOrigin: "
                                "http://localhost\r\n\r\n"),
      char{kHttp} +
          std::string("POST /v2/repository/index HTTP/1.1\r\nExpect: "
                      "100-continue\r\nContent-Encoding: identity\r\n"
                      "Transfer-Encoding: chunked\r\n\r\ne\r\n{\"ready\":true}\r\n0\r\n\r\n"),
      char{kModelBody} + json,
      char{kModelBody} + strings + R"("data":["\u00e9\n"]}]})",
      char{kModelBody} + strings + R"("parameters":{"binary_data_size":4}}]})" +
          std::string(4, '\0'),
      char{kKernelBody} +
          std::string(
              R"({"inputs":[{"name":"x","datatype":"INT64","shape":[1],"data":7}],"attrs":{"axis":[0],"keepDims":true}})"),
      char{kConfig} +
          std::string(
              R"(max_batch_size: 2 input [{name: "x" data_type: TYPE_FP32 dims: [2, -1] reshape {shape: [-1, 2]}}]
                                     output {name: "y" label_filename: "a"} version_policy {latest {num_versions: 2}})")};
}

void Configure(std::string_view text) {
  const auto config = triton::ParseConfig(text, "m");
  if (!config.ok()) return;
  const std::array inputs = {Parameter{"x", DType::kFloat32, std::vector<Axis>{{}, {}, {2}}},
                             Parameter{"any"}};
  const std::array outputs = {Parameter{"y", DType::kFloat32, std::vector<Axis>(1)}};
  const auto interface = triton::Interface::Make(
      *config, {inputs, outputs}, true, [text](const std::string&) { return std::string(text); },
      nullptr);
  if (!interface.ok()) return;
  const TensorSpec given = {DType::kFloat32, {1, 2, 3}};
  const auto taken = interface->inputs[0].Inward(given);
  if (taken.ok() && taken->num_elements() != given.num_elements())
    Die("a reshape changed the number of elements");
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  WriteSeeds((*argv)[*argc - 1], Seeds());
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  if (size == 0 || data[0] % kKinds != kGrpc) return LLVMFuzzerMutate(data, size, max_size);
  inference::ModelInferRequest request;
  return 1 + MutateSerialized(request, data + 1, size - 1, max_size - 1, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static auto* const server = new FuzzedServer(MakeModels());
  if (size == 0) return 0;
  const std::string_view rest(reinterpret_cast<const char*>(data + 1), size - 1);
  switch (data[0] % kKinds) {
    case kGrpc:
      server->Call("/inference.GRPCInferenceService/ModelInfer", rest);
      break;
    case kHttp:
      server->SendHttp(rest);
      break;
    case kModelBody:
      server->SendHttp(Post("/v2/models/m/infer", rest));
      break;
    case kKernelBody:
      server->SendHttp(Post("/v1/kernels/Sum", rest));
      break;
    default:
      Configure(rest);
  }
  return 0;
}

}  // namespace tensord::testing
