// A computation and its arguments, as words.

#pragma once

#include <span>
#include <string>

#include "client/cpp/client.h"

namespace tensord::cli {

using Words = std::span<const std::string>;

struct Invocation {
  client::Computation computation;
  client::Named<std::string> inputs;  // As they were typed.
};

// Takes "run KERNEL", "KERNEL", "graph FILE" or "model NAME", and then NAME=VALUE words. Asks the
// server which names of a kernel are attributes.
absl::StatusOr<Invocation> ParseInvocation(const client::Client& client,
                                           const client::CallOptions& options, Words words);

absl::StatusOr<client::Named<Tensor>> LoadInputs(const Invocation& invocation);

}  // namespace tensord::cli
