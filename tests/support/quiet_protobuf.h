#pragma once

#include "google/protobuf/message.h"

namespace tensord::testing {

// While one lives, protobuf does not log the damaged messages that it is given.
#if GOOGLE_PROTOBUF_VERSION < 4022000
using QuietProtobuf = google::protobuf::LogSilencer;
#else
struct [[maybe_unused]] QuietProtobuf {};  // Newer ones have no such switch, and stay noisy.
#endif

}  // namespace tensord::testing
