#include "client/cpp/session.h"

#include <algorithm>
#include <utility>

#include "client/cpp/output_collector.h"
#include "client/cpp/session_stream.h"
#include "kernels/core/status_macros.h"
#include "proto/spec_codec.h"

namespace tensord::client {
namespace {

using v1::Command;

uint64_t Send(SessionStream& stream, int kind, const google::protobuf::MessageLite& command) {
  return stream.Send(kind, static_cast<int64_t>(command.ByteSizeLong()),
                     [&](WireWriter& writer) { writer.WriteFields(command); });
}

// Sends a Run or a Prepare with a Call in `call_field`. The computation is not copied into it.
void SendWithCall(SessionStream& stream, int kind, const google::protobuf::MessageLite& command,
                  int call_field, const Computation& computation, const Command::Call& names) {
  const size_t bytes =
      command.ByteSizeLong() + computation.proto().ByteSizeLong() + names.ByteSizeLong();
  stream.Send(kind, static_cast<int64_t>(bytes), [&](WireWriter& writer) {
    writer.WriteFields(command);
    writer.Open(call_field);
    writer.WriteFields(computation.proto());
    writer.WriteFields(names);
    writer.Close();
  });
}

void SendRun(SessionStream& stream, Command::Run run, const Computation& computation,
             const Named<TensorId>& inputs) {
  Command::Call names;
  for (const auto& [name, id] : inputs) {
    names.add_input_names(name);
    run.add_inputs(static_cast<uint64_t>(id));
  }
  SendWithCall(stream, Command::kRunFieldNumber, run, Command::Run::kCallFieldNumber, computation,
               names);
}

std::vector<TensorId> AddOutputs(uint64_t first, int count, Command::Run& run) {
  std::vector<TensorId> ids;
  for (int i = 0; i < count; ++i) {
    run.add_outputs(first + i);
    ids.push_back(TensorId{first + i});
  }
  return ids;
}

void SendRelease(SessionStream& stream, uint64_t id) {
  Command::Release release;
  release.add_ids(id);
  Send(stream, Command::kReleaseFieldNumber, release);
}

// The size of elements [begin, end), with the characters of strings.
int64_t ValueBytes(const Tensor& tensor, int64_t begin, int64_t end) {
  if (tensor.dtype() != DType::kString) return (end - begin) * ElementBytes(tensor.dtype());
  int64_t bytes = 0;
  for (StringElement text : tensor.values<StringElement>().subspan(begin, end - begin)) {
    bytes += std::ssize(text);
  }
  return bytes;
}

void Upload(SessionStream& stream, uint64_t id, const Tensor& tensor) {
  Command::Allocate allocate;
  allocate.set_id(id);
  allocate.set_dtype(EncodeDType(tensor.dtype()));
  EncodeShape(tensor.shape(), *allocate.mutable_shape());
  const uint64_t first = Send(stream, Command::kAllocateFieldNumber, allocate);

  for (int64_t begin = 0; begin < tensor.num_elements() && !stream.FailedSince(first);) {
    const int64_t end = ChunkEnd(tensor, begin, v1::ENCODING_RAW, stream.chunk_bytes());
    stream.Send(Command::kWriteFieldNumber, ValueBytes(tensor, begin, end),
                [&](WireWriter& writer) {
                  writer.WriteInteger(Command::Write::kIdFieldNumber, id);
                  writer.WriteInteger(Command::Write::kOffsetFieldNumber, begin);
                  writer.Open(Command::Write::kValuesFieldNumber);
                  writer.WriteValues(tensor, begin, end, v1::ENCODING_RAW);
                  writer.Close();
                });
    stream.call().Report({.sending = true,
                          .bytes = end * ElementBytes(tensor.dtype()),
                          .total_bytes = tensor.bytes()});
    begin = end;
  }
}

// The result has no ids.
absl::StatusOr<ResidentOutputs> AwaitDescription(SessionStream& stream) {
  ResidentOutputs described;
  RETURN_IF_ERROR(
      stream.Await([&](const v1::Reply& reply, const Payloads&) -> absl::StatusOr<bool> {
        const v1::Reply::Description& description = reply.description();
        for (const v1::TensorProto& tensor : description.tensors()) {
          absl::StatusOr<TensorSpec> spec = DecodeSpec(tensor.dtype(), tensor.tensor_shape());
          RETURN_IF_ERROR(BadAnswer(spec.status()));
          described.specs.push_back(*std::move(spec));
        }
        described.names.assign(description.names().begin(), description.names().end());
        described.names.resize(described.specs.size());
        described.model_digest = description.model_digest();
        return true;
      }));
  return described;
}

}  // namespace

Session::Session(std::unique_ptr<SessionStream> stream) : stream_(std::move(stream)) {}
Session::Session(Session&& other) noexcept = default;
Session& Session::operator=(Session&& other) noexcept = default;
Session::~Session() = default;

uint64_t Session::TakeIds(int64_t count) {
  return std::exchange(next_id_, next_id_ + std::max<int64_t>(count, 0));
}

TensorId Session::Put(const Tensor& tensor) {
  const uint64_t id = TakeIds(1);
  const int64_t count = tensor.num_elements();
  if (!tensor.has_value()) {
    stream_->Abort(InvalidArgument("Put was given a Tensor with no value"));
  } else if (ChunkEnd(tensor, 0, v1::ENCODING_RAW, stream_->chunk_bytes()) < count) {
    Upload(*stream_, id, tensor);
  } else {
    stream_->Send(Command::kPutFieldNumber, ValueBytes(tensor, 0, count), [&](WireWriter& writer) {
      writer.WriteInteger(Command::Put::kIdFieldNumber, id);
      writer.WriteTensor(Command::Put::kTensorFieldNumber, tensor);
    });
  }
  return TensorId{id};
}

TensorId Session::Run(const Computation& computation, const Named<TensorId>& inputs) {
  return Run(computation, inputs, 1).front();
}

std::vector<TensorId> Session::Run(const Computation& computation, const Named<TensorId>& inputs,
                                   int outputs) {
  Command::Run run;
  std::vector<TensorId> ids = AddOutputs(TakeIds(outputs), outputs, run);
  SendRun(*stream_, std::move(run), computation, inputs);
  return ids;
}

PreparedId Session::Prepare(const Computation& computation,
                            const std::vector<std::string>& input_names) {
  Command::Prepare prepare;
  prepare.set_id(TakeIds(1));
  Command::Call names;
  for (const std::string& name : input_names) names.add_input_names(name);
  SendWithCall(*stream_, Command::kPrepareFieldNumber, prepare, Command::Prepare::kCallFieldNumber,
               computation, names);
  return PreparedId{prepare.id()};
}

TensorId Session::Run(PreparedId prepared, const std::vector<TensorId>& inputs) {
  return Run(prepared, inputs, 1).front();
}

std::vector<TensorId> Session::Run(PreparedId prepared, const std::vector<TensorId>& inputs,
                                   int outputs) {
  Command::Run run;
  run.set_prepared(static_cast<uint64_t>(prepared));
  for (TensorId id : inputs) run.add_inputs(static_cast<uint64_t>(id));
  std::vector<TensorId> ids = AddOutputs(TakeIds(outputs), outputs, run);
  Send(*stream_, Command::kRunFieldNumber, run);
  return ids;
}

void Session::Release(TensorId id) { SendRelease(*stream_, static_cast<uint64_t>(id)); }
void Session::Release(PreparedId id) { SendRelease(*stream_, static_cast<uint64_t>(id)); }

void Session::Flush() { stream_->Flush(); }

absl::StatusOr<ResidentOutputs> Session::Execute(const Computation& computation,
                                                 const Named<TensorId>& inputs) {
  const uint64_t first = TakeIds(1);
  Command::Run run;
  run.add_outputs(first);
  run.set_consecutive_outputs(true);
  run.set_describe(true);
  SendRun(*stream_, std::move(run), computation, inputs);

  absl::StatusOr<ResidentOutputs> outputs = AwaitDescription(*stream_);
  if (!outputs.ok()) {
    SendRelease(*stream_, first);  // It holds the error.
    return outputs;
  }
  TakeIds(std::ssize(outputs->specs) - 1);
  for (size_t i = 0; i < outputs->specs.size(); ++i) outputs->ids.push_back(TensorId{first + i});
  return outputs;
}

absl::StatusOr<Tensor> Session::Read(TensorId id) {
  Command::Read read;
  read.set_id(static_cast<uint64_t>(id));
  read.set_encoding(v1::ENCODING_RAW);
  Send(*stream_, Command::kReadFieldNumber, read);

  OutputCollector collector(stream_->call());
  RETURN_IF_ERROR(
      stream_->Await([&](const v1::Reply& reply, const Payloads& payloads) -> absl::StatusOr<bool> {
        RETURN_IF_ERROR(collector.Add(reply.chunk(), payloads));
        return collector.between_outputs();
      }));
  ASSIGN_OR_RETURN(Outputs outputs, std::move(collector).Finish());
  return std::move(outputs.tensors.front());
}

absl::StatusOr<TensorSpec> Session::Describe(TensorId id) {
  Command::Describe describe;
  describe.add_ids(static_cast<uint64_t>(id));
  Send(*stream_, Command::kDescribeFieldNumber, describe);
  ASSIGN_OR_RETURN(ResidentOutputs described, AwaitDescription(*stream_));
  if (described.specs.empty()) return BadAnswer(InvalidArgument("it describes no tensor"));
  return std::move(described.specs.front());
}

absl::StatusOr<SessionUsage> Session::Sync() {
  Send(*stream_, Command::kSyncFieldNumber, Command::Sync());
  SessionUsage usage;
  RETURN_IF_ERROR(
      stream_->Await([&](const v1::Reply& reply, const Payloads&) -> absl::StatusOr<bool> {
        usage = {.tensors = reply.synced().tensors(), .bytes = reply.synced().bytes()};
        return true;
      }));
  RETURN_IF_ERROR(stream_->TakeUnawaitedError());
  return usage;
}

absl::Status Session::Close() { return stream_->Close(); }

}  // namespace tensord::client
