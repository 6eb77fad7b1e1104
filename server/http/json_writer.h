// The JSON of a response.

#pragma once

#include <string>

#include "google/protobuf/message.h"
#include "kernels/core/run_context.h"
#include "server/http/exchange.h"

namespace tensord::http {

// As Triton writes it: fields under their own names, zeros too, and 64-bit integers as numbers.
void AppendJson(const google::protobuf::Message& message, std::string& json);

// One field's value. A map is given as the list of its values.
void AppendFieldJson(const google::protobuf::Message& message,
                     const google::protobuf::FieldDescriptor& field, std::string& json);

// The elements as a flat list. NaN and Infinity are bare words, as Triton and Python have them.
absl::Status AppendJsonData(const Tensor& tensor, Response& response,
                            const Environment& environment);

}  // namespace tensord::http
