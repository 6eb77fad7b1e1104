#include "server/rpc/grpc_call.h"

namespace tensord {

GrpcCall::GrpcCall(grpc::CallbackServerContext& context, const Backend& backend, Tenure tenure)
    : Call(backend.pool, backend.admission, tenure,
           tenure == Tenure::kSession ? backend.limits.session_memory_limit : kNoCap),
      context_(context),
      reception_(backend.reception) {}

std::optional<std::string_view> GrpcCall::Header(std::string_view name) const {
  const auto& headers = context_.client_metadata();
  const auto found = headers.find(grpc::string_ref(name.data(), name.size()));
  if (found == headers.end()) return std::nullopt;
  return std::string_view(found->second.data(), found->second.size());
}

void GrpcCall::AddHeader(const std::string& name, const std::string& value) {
  context_.AddInitialMetadata(name, value);
}

void GrpcCall::SendStatus(const absl::Status& status) {
  const grpc::Status outcome(static_cast<grpc::StatusCode>(status.code()),
                             MessageForCaller(status));
  if (const std::string timing = status.ok() ? TimingOf(*this) : ""; !timing.empty()) {
    context_.AddTrailingMetadata(kTimingHeader, timing);
  }
  if (status.ok() && outgoing_.Valid()) {
    StartWriteAndFinish(&outgoing_, grpc::WriteOptions(), outcome);
  } else {
    Finish(outcome);
  }
}

void GrpcCall::OnWriteDone(bool ok) {
  outgoing_.Clear();
  EndTransfer(ok);
}

void GrpcCall::EndTransfer(bool ok) {
  // gRPC may report the failed transfer first, which would pass for the end of the client's stream.
  if (!ok && context_.IsCancelled()) OnCancel();
  OnTransferred(ok);
}

void GrpcCall::OnCancel() {
  // The caller's timer and this one race, so a deadline that is all but reached counts as passed.
  const bool late =
      context_.deadline() <= std::chrono::system_clock::now() + std::chrono::milliseconds(5);
  OnPeerGone(late ? absl::DeadlineExceededError("the deadline passed")
                  : absl::CancelledError("the call was cancelled"));
}

}  // namespace tensord
