#pragma once

#include <random>

#include "google/protobuf/message.h"

namespace tensord::testing {

// Changes one field somewhere in `message`, so that it still parses.
void MutateMessage(google::protobuf::Message& message, std::mt19937& random);

// The same in place for the bytes of a `message`, which it overwrites. Gives their new size.
size_t MutateSerialized(google::protobuf::Message& message, uint8_t* data, size_t size,
                        size_t max_size, unsigned seed);

}  // namespace tensord::testing
