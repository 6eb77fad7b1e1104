#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tensord::testing {

// An input of the fuzzer is one of these bytes, and then a request for that method.
enum class FuzzedMethod : uint8_t { kExecute, kExecuteGraph, kSession };

// Every kernel's example as a call, as a graph and as a session.
std::vector<std::string> SeedRequests();

}  // namespace tensord::testing
