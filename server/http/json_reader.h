// The JSON of a request. It is read twice: first without the tensors' elements, and those once
// there is memory for them.

#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "google/protobuf/message.h"
#include "kernels/core/attrs.h"
#include "kernels/core/run_context.h"

namespace tensord::http {

inline constexpr Nanoseconds kJsonCostPerByte = 5;

// The `data` of an input: a value, or lists of them to any depth.
struct JsonData {
  std::string_view text;  // From its start to the end of the document.
  int64_t count = 0;
  int64_t characters = 0;  // Of its strings.
};

struct JsonExtras {
  std::vector<std::optional<JsonData>> data;  // For each of `inputs`.
  AttrMap attrs;
  MemoryCharge charge;  // For these and for the message.
};

// Fills `message` with the members that it has fields for, and gives two that it has none for.
// Numbers are numbers, whatever their field's type, and an InferParameter is a bare value.
absl::StatusOr<JsonExtras> ReadJson(std::string_view text, google::protobuf::Message& message,
                                    const Environment& environment);

// Requires that `spec` has `data.count` elements.
absl::StatusOr<Tensor> DecodeJsonData(const JsonData& data, const TensorSpec& spec,
                                      const Environment& environment);

}  // namespace tensord::http
