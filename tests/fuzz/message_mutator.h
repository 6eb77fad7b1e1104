#pragma once

#include <random>

#include "google/protobuf/message.h"

namespace tensord::testing {

// Changes one field somewhere in `message`, so that it still parses.
void MutateMessage(google::protobuf::Message& message, std::mt19937& random);

}  // namespace tensord::testing
