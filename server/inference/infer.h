// A call in the Open Inference Protocol, between a door's reading and its writing.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "server/doors/backend.h"
#include "server/formats/triton/raw_tensor.h"
#include "server/inference/infer.pb.h"
#include "server/sessions/callable.h"

namespace tensord {

using InferParameters = google::protobuf::Map<std::string, inference::InferParameter>;

// Nothing if there is no such parameter. A count is not negative.
absl::StatusOr<std::optional<int64_t>> CountParameter(const InferParameters& parameters,
                                                      const std::string& name);

// Lets `input`, which has its spec, be decoded from `bytes`.
absl::Status LocateRaw(triton::RawBytes bytes, PendingInput& input);

// A request as a door holds it.
class InferRequest {
 public:
  virtual ~InferRequest() = default;

  virtual const inference::ModelInferRequest& header() const = 0;

  // Finds the elements of the input at `index`, whose name and spec `input` has. It is asked in
  // order, for each that is not in shared memory.
  virtual absl::Status Locate(int index, PendingInput& input) = 0;

  // Fails if the request has elements that were not asked for.
  virtual absl::Status CheckNothingLeft() const = 0;

  // What it is charged. After Free, nothing may be asked of it.
  virtual int64_t bytes() const = 0;
  virtual void Free() = 0;
};

struct InferReply {
  struct Output {
    Tensor tensor;        // No tensor if it went to shared memory.
    bool binary = false;  // Whether an HTTP caller asked for that.
  };

  inference::ModelInferResponse header;  // Without any elements.
  std::vector<Output> outputs;
};

Task<absl::StatusOr<InferReply>> InferModel(Job& job, const Backend& backend,
                                            std::shared_ptr<const Model> model,
                                            InferRequest& request);

Task<absl::StatusOr<InferReply>> InferKernel(Job& job, const Backend& backend, const Kernel& kernel,
                                             AttrMap attrs, InferRequest& request);

}  // namespace tensord
