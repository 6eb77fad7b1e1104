// Sends request bytes to a whole server in this process, and reads the result.

#include <unistd.h>

#include <array>
#include <memory>
#include <string>

#include "proto/methods.h"
#include "tensord/v1/compute.pb.h"
#include "tests/fuzz/fuzzed_server.h"
#include "tests/fuzz/message_mutator.h"
#include "tests/fuzz/seed_requests.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace tensord::testing {
namespace {

// In the order of FuzzedMethod.
constexpr std::array kPaths = {kExecuteMethod, kExecuteGraphMethod, kSessionMethod};

std::unique_ptr<google::protobuf::Message> NewRequest(uint8_t tag) {
  const std::array<const google::protobuf::Message*, kPaths.size()> types = {
      &v1::ExecuteRequest::default_instance(), &v1::ExecuteGraphRequest::default_instance(),
      &v1::SessionRequest::default_instance()};
  return std::unique_ptr<google::protobuf::Message>(types[tag % types.size()]->New());
}

// Aborts if a call that has ended still holds memory, or still runs.
void AwaitEmptyBudget(const FuzzedServer& server) {
  for (int i = 0; server.memory_used() != 0; ++i) {
    if (i == 100'000) Die("a call that has ended keeps its memory");
    usleep(100);
  }
}

}  // namespace

// Writes the seeds into the corpus folder, if the last argument is one.
extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  WriteSeeds((*argv)[*argc - 1], SeedRequests());
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  if (size == 0 || seed % 4 == 0) return LLVMFuzzerMutate(data, size, max_size);
  return 1 + MutateSerialized(*NewRequest(data[0]), data + 1, size - 1, max_size - 1, seed);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static auto* const server = new FuzzedServer("");
  if (size == 0) return 0;
  server->Call(kPaths[data[0] % kPaths.size()],
               {reinterpret_cast<const char*>(data + 1), size - 1});
  AwaitEmptyBudget(*server);
  return 0;
}

}  // namespace tensord::testing
