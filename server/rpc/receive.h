// The one request of a stateless call, from its header to its parsed form.

#pragma once

#include <cstdint>
#include <utility>

#include "proto/wire.h"
#include "server/options.h"
#include "server/rpc/grpc_call.h"
#include "server/scheduling/task.h"
#include "server/sessions/callable.h"

namespace tensord {

// Raw content is skipped and typed values are slower, so this lies between the two.
constexpr Nanoseconds ParseCost(int64_t bytes) { return 0.5 * static_cast<double>(bytes); }

// Reads the request into call.received() once the budget allows, and charges for it.
Task<absl::StatusOr<MemoryCharge>> ReceiveBytes(GrpcCall& call, const Limits& limits);

template <class Message>
struct Request {
  MemoryCharge wire_charge;
  Received<Message> message;
};

// Sorted, so that the same request always gets the same error.
using TensorMap = google::protobuf::Map<std::string, v1::TensorProto>;
absl::InlinedVector<std::string_view, 4> SortedNames(const TensorMap& inputs);

absl::StatusOr<PendingInput> InspectInput(std::string_view name, const v1::TensorProto& proto,
                                          const Payloads& payloads);

template <class Message>
Task<absl::StatusOr<Request<Message>>> Receive(GrpcCall& call, const Limits& limits) {
  Request<Message> request;
  CO_ASSIGN_OR_RETURN(request.wire_charge, co_await ReceiveBytes(call, limits));
  CO_RETURN_IF_ERROR(co_await call.job().Compute(ParseCost(call.received().Length())));
  CO_ASSIGN_OR_RETURN(request.message,
                      Received<Message>::Parse(call.received(), call.job().account()));
  call.received().Clear();
  co_return std::move(request);
}

}  // namespace tensord
