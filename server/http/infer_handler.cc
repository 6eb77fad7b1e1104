#include "server/http/infer_handler.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "kernels/core/number_text.h"
#include "kernels/core/scanner.h"
#include "server/formats/triton/data_types.h"
#include "server/http/json_reader.h"
#include "server/http/json_writer.h"
#include "server/inference/infer.h"

namespace tensord::http {
namespace {

constexpr char kJsonLengthHeader[] = "Inference-Header-Content-Length";
constexpr char kBinarySize[] = "binary_data_size";

constexpr Nanoseconds kCostToFormatElement = 100;
constexpr Nanoseconds kCostToCompressByte = 20;

class HttpInferRequest final : public InferRequest {
 public:
  explicit HttpInferRequest(Body body) : body_(std::move(body)) {}

  absl::Status ReadHeader(int64_t json_bytes, const Environment& environment) {
    binary_ = body_.bytes().substr(json_bytes);
    ASSIGN_OR_RETURN(extras_, ReadJson(body_.bytes().substr(0, json_bytes), header_, environment));
    return absl::OkStatus();
  }

  // For a body that is nothing but the elements of a model's one input, or its one string.
  absl::Status MakeUpHeader(const triton::Interface& interface) {
    binary_ = body_.bytes();
    is_bare_ = true;
    const Parameter* const only =
        interface.inputs.size() == 1 ? &interface.inputs[0].outer : nullptr;
    if (only == nullptr || !only->dtype || !only->axes) {
      return InvalidArgument(
          "a body without JSON needs a model with one input, of a known dtype and rank");
    }
    Dims dims;
    for (const Axis& axis : *only->axes)
      dims.push_back(dims.empty() && interface.batched() ? 1 : axis.size);
    if (auto* const free = std::ranges::find(dims, -1); free != dims.end()) {
      *free = 1;
      RETURN_IF_ERROR(CheckShape(dims));
      const int64_t stride = std::max<int64_t>(TensorSpec{*only->dtype, dims}.bytes(), 1);
      if (only->dtype != DType::kString) *free = std::ssize(binary_) / stride;
    }
    auto& input = *header_.add_inputs();
    input.set_name(only->name);
    input.set_datatype(std::string(triton::DatatypeName(*only->dtype)));
    input.mutable_shape()->Assign(dims.begin(), dims.end());
    (*header_.mutable_parameters())["binary_data_output"].set_bool_param(true);
    return absl::OkStatus();
  }

  AttrMap TakeAttrs() { return std::move(extras_.attrs); }

  const inference::ModelInferRequest& header() const override { return header_; }

  absl::Status Locate(int index, PendingInput& input) override {
    if (is_bare_) return LocateBare(input);
    ASSIGN_OR_RETURN(const auto size,
                     CountParameter(header_.inputs(index).parameters(), kBinarySize));
    const std::optional<JsonData>& data = extras_.data[index];
    if (size.has_value() == data.has_value()) {
      return InvalidArgument("it must have either data or the parameter %s, and has %s",
                             kBinarySize, size ? "both" : "neither");
    }
    if (data) return LocateJson(*data, input);
    if (*size > std::ssize(binary_)) {
      return InvalidArgument("%s is %d, and %d bytes are left after the JSON, whose length is %s",
                             kBinarySize, *size, binary_.size(), kJsonLengthHeader);
    }
    const std::string_view own = binary_.substr(0, *size);
    binary_.remove_prefix(*size);
    return LocateRaw(triton::RawBytes::Of(ByteReader(own)), input);
  }

  absl::Status CheckNothingLeft() const override {
    if (binary_.empty()) return absl::OkStatus();
    return InvalidArgument("%d bytes of the body belong to no input's %s", binary_.size(),
                           kBinarySize);
  }

  int64_t bytes() const override { return body_.capacity(); }
  void Free() override { body_ = {}; }

 private:
  static absl::Status LocateJson(const JsonData& data, PendingInput& input) {
    if (data.count != input.spec.num_elements()) {
      return InvalidArgument("%s needs %d values in data, got %d", input.spec,
                             input.spec.num_elements(), data.count);
    }
    input.footprint = Buffer::Footprint(input.spec.bytes()) + Buffer::Footprint(data.characters);
    input.cost = kJsonCostPerByte * static_cast<double>(12 * data.count + data.characters);
    input.decode = [data, spec = input.spec](const Environment& environment) {
      return DecodeJsonData(data, spec, environment);
    };
    return absl::OkStatus();
  }

  absl::Status LocateBare(PendingInput& input) {
    const std::string_view all = std::exchange(binary_, "");
    if (input.spec.dtype != DType::kString)
      return LocateRaw(triton::RawBytes::Of(ByteReader(all)), input);
    if (input.spec.num_elements() != 1)
      return InvalidArgument("a body without JSON is one string, not %s", input.spec);
    input.footprint = Buffer::Footprint(input.spec.bytes()) + Buffer::Footprint(std::ssize(all));
    input.cost = CopyCost(input.footprint);
    input.decode = [all, shape = input.spec.shape](const Environment& environment) {
      return Tensor::Copy<StringElement>(shape, {&all, 1}, environment.account);
    };
    return absl::OkStatus();
  }

  Body body_;
  inference::ModelInferRequest header_;
  JsonExtras extras_;
  std::string_view binary_;  // What no input has claimed yet.
  bool is_bare_ = false;
};

absl::StatusOr<std::optional<int64_t>> JsonLength(const Call& call, int64_t body_bytes) {
  const std::optional<std::string_view> header = call.Header(kJsonLengthHeader);
  if (!header) return std::optional<int64_t>();
  const int64_t length = ParseInteger(*header).value_or(-1);
  if (length >= 0 && length <= body_bytes) return std::optional(length);
  return InvalidArgument("%s must be from 0 to the body's %d bytes, got %s", kJsonLengthHeader,
                         body_bytes, Quote(*header));
}

// Gives the raw bytes that are to follow the JSON, or no tensor.
absl::StatusOr<Tensor> WriteOutput(const inference::ModelInferResponse::InferOutputTensor& header,
                                   const InferReply::Output& output, Response& response,
                                   const Environment& environment) {
  absl::StrAppendFormat(&response.text, R"({"name":%s,"datatype":"%s","shape":[%s])",
                        FormatString(header.name()), header.datatype(),
                        absl::StrJoin(header.shape(), ","));
  Tensor raw;
  if (output.tensor.has_value() && output.binary) {
    ASSIGN_OR_RETURN(raw, triton::EncodeRaw(output.tensor, environment));
    absl::StrAppendFormat(&response.text, R"(,"parameters":{"%s":%d})", kBinarySize, raw.bytes());
  } else if (output.tensor.has_value()) {
    response.text += R"(,"data":)";
    RETURN_IF_ERROR(AppendJsonData(output.tensor, response, environment));
  }
  response.text += '}';
  return raw;
}

absl::Status WriteReply(InferReply reply, Response& response, const Environment& environment) {
  const inference::ModelInferResponse& header = reply.header;
  absl::StrAppend(&response.text, R"({"model_name":)", FormatString(header.model_name()));
  if (!header.model_version().empty())
    absl::StrAppend(&response.text, R"(,"model_version":)", FormatString(header.model_version()));
  if (!header.id().empty()) absl::StrAppend(&response.text, R"(,"id":)", FormatString(header.id()));
  response.text += R"(,"outputs":[)";
  std::vector<Tensor> binary;
  for (int i = 0; i < header.outputs_size(); ++i) {
    if (i > 0) response.text += ',';
    absl::StatusOr<Tensor> raw =
        WriteOutput(header.outputs(i), std::exchange(reply.outputs[i], {}), response, environment);
    if (!raw.ok()) return About(raw.status(), "output", header.outputs(i).name());
    if (raw->has_value()) binary.push_back(*std::move(raw));
  }
  response.text += "]}";
  RETURN_IF_ERROR(SettleText(response, environment.account));
  if (binary.empty()) return absl::OkStatus();
  int64_t json_bytes = 0;
  for (const Tensor& piece : response.pieces) json_bytes += piece.bytes();
  response.content_type = "application/octet-stream";
  response.headers.emplace_back(kJsonLengthHeader, std::to_string(json_bytes));
  response.pieces.insert(response.pieces.end(), binary.begin(), binary.end());
  return absl::OkStatus();
}

Task<absl::Status> Reply(HttpCall& call, InferReply reply) {
  Job& job = call.job();
  const Coding coding = AcceptedCoding(call.Header("accept-encoding").value_or(""));
  Nanoseconds cost = 0;
  for (const auto& [tensor, binary] : reply.outputs) {
    if (!tensor.has_value()) continue;
    const auto elements = static_cast<double>(tensor.num_elements());
    if (tensor.dtype() == DType::kString) cost += 2 * kMaxShortCost;
    if (!binary) cost += kCostToFormatElement * elements;
    if (coding != Coding::kIdentity)
      cost += kHandOverCost + kCostToCompressByte * static_cast<double>(tensor.bytes());
  }
  CO_RETURN_IF_ERROR(co_await job.Compute(cost));
  Response response;
  CO_RETURN_IF_ERROR(WriteReply(std::move(reply), response, job.environment()));
  if (coding != Coding::kIdentity)
    CO_RETURN_IF_ERROR(Compress(response, coding, job.environment()));
  call.response() = std::move(response);
  co_return absl::OkStatus();
}

}  // namespace

Task<absl::Status> HandleInfer(HttpCall& call, const Backend& backend, const RouteMatch& match) {
  Job& job = call.job();
  const auto declared =
      static_cast<int64_t>(std::min<uint64_t>(call.exchange().body_bytes().value_or(0), kNoCap));
  CO_RETURN_IF_ERROR(co_await AdmitRequest(job, declared, backend.limits));
  CO_ASSIGN_OR_RETURN(const MemoryCharge own_charge, MemoryCharge::Make(job.account(), kCallBytes));
  CO_ASSIGN_OR_RETURN(Body body,
                      co_await call.ReadBody(backend.limits.max_request_size, job.account()));
  const int64_t body_bytes = std::ssize(body.bytes());
  HttpInferRequest request(std::move(body));

  std::shared_ptr<const Model> model;
  const Kernel* kernel = nullptr;
  if (match.route->kind == Route::Kind::kModel) {
    CO_ASSIGN_OR_RETURN(model, co_await ModelOfCall(call, backend, match.name, match.version));
  } else {
    CO_ASSIGN_OR_RETURN(kernel, KernelOfCall(call, backend, match.name));
  }
  CO_ASSIGN_OR_RETURN(const std::optional<int64_t> json_length, JsonLength(call, body_bytes));
  if (json_length == 0 && model != nullptr) {
    CO_RETURN_IF_ERROR(request.MakeUpHeader(model->interface));
  } else {
    const int64_t json_bytes = json_length.value_or(body_bytes);
    CO_RETURN_IF_ERROR(co_await job.Compute(kJsonCostPerByte * static_cast<double>(json_bytes)));
    CO_RETURN_IF_ERROR(request.ReadHeader(json_bytes, job.environment()));
  }
  Task<absl::StatusOr<InferReply>> inference =
      model != nullptr ? InferModel(job, backend, model, request)
                       : InferKernel(job, backend, *kernel, request.TakeAttrs(), request);
  CO_ASSIGN_OR_RETURN(InferReply reply, co_await inference);
  Task<absl::Status> replying = Reply(call, std::move(reply));
  co_return co_await replying;
}

}  // namespace tensord::http
