// Looks through a serialized message before protobuf parses it.

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "kernels/core/status.h"
#include "proto/byte_reader.h"

namespace tensord {

struct MessageSurvey {
  // Bounds the memory of Splices and of parsing the spliced message on an arena.
  int64_t heap_bytes = 0;
  bool has_large_content = false;
};

// Allocates nothing that grows with the message.
absl::StatusOr<MessageSurvey> SurveyMessage(const google::protobuf::Descriptor& type,
                                            ByteReader bytes);

// Says that `bytes` replace [begin, end) of a message.
struct Splice {
  int64_t begin;
  int64_t end;
  std::string bytes;
};

// The changes, in order, that put references in place of the content that Payloads will hold.
absl::StatusOr<std::vector<Splice>> SpliceOutContent(const google::protobuf::Descriptor& type,
                                                     ByteReader bytes);

}  // namespace tensord
