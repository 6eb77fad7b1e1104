// Reads one message of commands at a time, so a client that sends faster meets flow control.

#include <memory>

#include "proto/wire.h"
#include "server/rpc/handlers.h"
#include "server/rpc/receive.h"
#include "server/rpc/session.h"

namespace tensord {
namespace {

// What parsing may take beyond a full budget: that is when a Release has to get through.
constexpr int64_t kSpareBytes = 4 << 20;

}  // namespace

Task<absl::Status> HandleSession(GrpcCall& call, const Backend& backend) {
  // Messages in passing count against the server's limit, but not against the session's.
  const auto messages = std::make_shared<MemoryAccount>(backend.admission.budget());
  MemoryBudget spare_budget(kSpareBytes);
  const auto spare = std::make_shared<MemoryAccount>(spare_budget);
  MemoryAccount stream(backend.admission.budget(),
                       backend.limits.session_memory_limit == kNoCap ? kNoCap : kCallBytes,
                       Tenure::kSession);
  CO_RETURN_IF_ERROR(stream.Reserve(kCallBytes));

  Session session(call, backend);
  Clock::time_point idle_since = Clock::now();
  while (true) {
    const bool arrived = co_await call.Read(Call::Wait::kNextCommand, idle_since);
    if (!arrived) co_return absl::OkStatus();
    const auto bytes = static_cast<int64_t>(call.received().Length());
    // The message is here whether it fits or not, and running it is the quickest way to be rid of
    // it.
    const absl::StatusOr<MemoryCharge> wire_charge = MemoryCharge::Make(messages, bytes);
    CO_RETURN_IF_ERROR(co_await call.job().Compute(ParseCost(bytes)));
    auto request = Received<v1::SessionRequest>::Parse(call.received(), messages);
    if (absl::IsUnavailable(request.status())) {
      auto retried = Received<v1::SessionRequest>::Parse(call.received(), spare);
      if (retried.ok()) request = std::move(retried);
    }
    call.received().Clear();
    CO_RETURN_IF_ERROR(request.status());
    CO_RETURN_IF_ERROR(co_await session.Execute(**request, request->payloads()));
    if (bytes > 0) idle_since = Clock::now();
  }
}

}  // namespace tensord
