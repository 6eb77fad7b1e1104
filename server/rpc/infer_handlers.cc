// ModelInfer and ModelStreamInfer.

#include <limits>
#include <string>
#include <utility>

#include "proto/wire_writer.h"
#include "server/inference/infer.h"
#include "server/rpc/handlers.h"
#include "server/rpc/receive.h"
#include "server/rpc/typed_contents.h"

namespace tensord {
namespace {

using inference::ModelInferRequest;
using inference::ModelInferResponse;
using inference::ModelStreamInferResponse;

class GrpcInferRequest final : public InferRequest {
 public:
  explicit GrpcInferRequest(Request<ModelInferRequest> request) : request_(std::move(request)) {}

  const ModelInferRequest& header() const override { return *request_.message; }

  absl::Status Locate(int index, PendingInput& input) override {
    const auto& raw = header().raw_input_contents();
    const inference::InferTensorContents& typed = header().inputs(index).contents();
    if (raw.empty()) return LocateTyped(typed, input);
    if (typed.ByteSizeLong() > 0)
      return InvalidArgument("it must have no contents, since the request has raw_input_contents");
    if (raw_used_ == raw.size()) {
      return InvalidArgument("raw_input_contents needs an entry for each input, and has %d",
                             raw.size());
    }
    return LocateRaw(triton::RawBytes::Of(request_.message.payloads().Resolve(raw[raw_used_++])),
                     input);
  }

  absl::Status CheckNothingLeft() const override {
    if (raw_used_ == header().raw_input_contents_size()) return absl::OkStatus();
    return InvalidArgument(
        "raw_input_contents needs %d entries, one for each input that is not in shared memory, got "
        "%d",
        raw_used_, header().raw_input_contents_size());
  }

  int64_t bytes() const override { return request_.wire_charge.bytes(); }
  void Free() override { request_ = {}; }

 private:
  Request<ModelInferRequest> request_;
  int raw_used_ = 0;
};

absl::Status WriteReply(const InferReply& reply, const Environment& environment,
                        WireWriter& message) {
  message.WriteFields(reply.header);
  for (const InferReply::Output& output : reply.outputs) {
    if (!output.tensor.has_value()) {
      message.WriteString(ModelInferResponse::kRawOutputContentsFieldNumber, "");
      continue;
    }
    ASSIGN_OR_RETURN(const Tensor raw, triton::EncodeRaw(output.tensor, environment));
    if (message.size() + raw.bytes() > std::numeric_limits<int32_t>::max() - kCallBytes) {
      return ResourceExhausted(
          "the outputs must fit one message of under 2 GiB; ExecuteGraph streams any size");
    }
    message.WriteWhole(ModelInferResponse::kRawOutputContentsFieldNumber, raw);
  }
  return absl::OkStatus();
}

// Writes the fields of a ModelInferResponse.
Task<absl::Status> Infer(GrpcCall& call, const Backend& backend, GrpcInferRequest& request,
                         WireWriter& message) {
  Job& job = call.job();
  const ModelInferRequest& header = request.header();
  CO_ASSIGN_OR_RETURN(const auto model, co_await ModelOfCall(call, backend, header.model_name(),
                                                             header.model_version()));
  CO_ASSIGN_OR_RETURN(const InferReply reply, co_await InferModel(job, backend, model, request));
  for (const InferReply::Output& output : reply.outputs) {
    if (output.tensor.dtype() == DType::kString)
      CO_RETURN_IF_ERROR(co_await job.Compute(2 * kHandOverCost));
  }
  co_return WriteReply(reply, job.environment(), message);
}

// Of a request that the call has read. Gives the request's id in `about`, for an error.
Task<absl::Status> InferInStream(GrpcCall& call, const Backend& backend, ModelInferResponse& about,
                                 WireWriter& message) {
  Job& job = call.job();
  Request<ModelInferRequest> received;
  const auto bytes = static_cast<int64_t>(call.received().Length());
  CO_ASSIGN_OR_RETURN(received.wire_charge, MemoryCharge::Make(job.account(), bytes));
  CO_RETURN_IF_ERROR(co_await job.Compute(ParseCost(bytes)));
  CO_ASSIGN_OR_RETURN(received.message,
                      Received<ModelInferRequest>::Parse(call.received(), job.account()));
  call.received().Clear();
  if (std::ssize(received.message->id()) < kCallBytes) about.set_id(received.message->id());
  GrpcInferRequest request(std::move(received));
  co_return co_await Infer(call, backend, request, message);
}

}  // namespace

Task<absl::Status> HandleModelInfer(GrpcCall& call, const Backend& backend) {
  CO_ASSIGN_OR_RETURN(auto received, co_await Receive<ModelInferRequest>(call, backend.limits));
  GrpcInferRequest request(std::move(received));
  WireWriter message;
  CO_RETURN_IF_ERROR(co_await Infer(call, backend, request, message));
  call.outgoing() = message.Finish();
  co_return absl::OkStatus();
}

// Answers one request at a time, so a client that sends faster meets flow control.
Task<absl::Status> HandleModelStreamInfer(GrpcCall& call, const Backend& backend) {
  Job& job = call.job();
  MemoryAccount stream(backend.admission.budget(), kNoCap, Tenure::kSession);
  CO_RETURN_IF_ERROR(stream.Reserve(kCallBytes));
  while (true) {
    const bool arrived = co_await call.Read(Call::Wait::kNextCommand);
    if (!arrived) co_return absl::OkStatus();
    job.meter().Restart();
    ModelStreamInferResponse failure;
    ModelInferResponse last;
    (*last.mutable_parameters())["triton_final_response"].set_bool_param(true);
    WireWriter message;
    message.Open(ModelStreamInferResponse::kInferResponseFieldNumber);
    message.WriteFields(last);
    const absl::Status status = co_await InferInStream(call, backend, last, message);
    message.Close();
    call.received().Clear();
    job.account()->Unreserve();
    job.meter().End(status);
    call.outgoing() = message.Finish();
    if (!status.ok()) {
      failure.set_error_message(MessageForCaller(status));
      *failure.mutable_infer_response() = last;
      call.outgoing() = Serialize(failure);
    }
    const bool sent = co_await call.Write();
    if (!sent) co_return absl::CancelledError("the caller left");
  }
}

}  // namespace tensord
