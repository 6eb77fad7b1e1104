#include "server/rpc/session.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/container/inlined_vector.h"
#include "proto/attr_codec.h"
#include "proto/spec_codec.h"
#include "proto/tensor_codec.h"
#include "server/rpc/reply_cost.h"

namespace tensord {
namespace {

using Ids = std::span<const uint64_t>;

constexpr Nanoseconds kCommandCost = 500;
constexpr int64_t kPreparedBytes = 4 << 10;

// Keeps the description of a tensor list below gRPC's default limit.
constexpr int kMaxDescribedIds = 1 << 14;

// Bounds the search for inputs that are about to be released.
constexpr size_t kMaxLookAhead = 64;

Ids Span(const google::protobuf::RepeatedField<uint64_t>& ids) {
  return {ids.data(), size_t(ids.size())};
}

absl::InlinedVector<uint64_t, 2> FilledIds(const v1::Command& command) {
  if (command.has_put()) return {command.put().id()};
  if (command.has_allocate()) return {command.allocate().id()};
  if (command.has_prepare()) return {command.prepare().id()};
  return {command.run().outputs().begin(), command.run().outputs().end()};
}

absl::Status CheckDistinct(Ids ids) {
  if (ids.size() < 2) return absl::OkStatus();
  absl::flat_hash_set<uint64_t> seen;
  for (const uint64_t id : ids) {
    if (!seen.insert(id).second) return InvalidArgument("id %d is given to two outputs", id);
  }
  return absl::OkStatus();
}

// Whether nothing reads `inputs[position]` after this run. An id given twice is simply kept.
bool IsLastUse(Ids inputs, int position, Ids released_next) {
  const uint64_t id = inputs[position];
  return inputs.size() <= kMaxLookAhead && std::count(inputs.begin(), inputs.end(), id) == 1 &&
         std::find(released_next.begin(), released_next.end(), id) != released_next.end();
}

absl::Status AboutId(const absl::Status& status, uint64_t id) {
  return WithContext(status, absl::StrFormat("id %d", id));
}

}  // namespace

Session::Session(GrpcCall& call, const Backend& backend)
    : job_(call.job()), backend_(backend), ids_(job_.account()), outbox_(call) {}

Task<absl::Status> Session::Execute(const v1::SessionRequest& request, const Payloads& payloads) {
  payloads_ = &payloads;
  if (request.commands().empty() && backend_.draining) outbox_.AddDraining();
  for (int i = 0; i < request.commands_size(); ++i, ++command_number_) {
    CO_RETURN_IF_ERROR(co_await job_.Compute(kCommandCost));
    const v1::Command& command = request.commands(i);
    Ids released_next;
    if (i + 1 < request.commands_size()) {
      released_next = Span(request.commands(i + 1).release().ids());
      released_next = released_next.first(std::min(released_next.size(), kMaxLookAhead));
    }
    const absl::Status status = co_await Execute(command, released_next);
    job_.account()->Unreserve();
    if (command.has_run()) job_.meter().End(status);
    if (!status.ok()) Fail(command, status);
    if (outbox_.full()) co_await outbox_.Flush();
    if (outbox_.broken()) break;
  }
  const bool sent = co_await outbox_.Flush();
  co_return sent ? absl::OkStatus() : absl::CancelledError("the client left");
}

Task<absl::Status> Session::Execute(const v1::Command& command, Ids released_next) {
  switch (command.kind_case()) {
    case v1::Command::kPut:
      co_return co_await Put(command.put());
    case v1::Command::kAllocate:
      co_return co_await Allocate(command.allocate());
    case v1::Command::kWrite:
      co_return co_await Write(command.write());
    case v1::Command::kPrepare:
      co_return co_await Prepare(command.prepare());
    case v1::Command::kRun:
      co_return co_await Run(command.run(), released_next);
    case v1::Command::kRead:
      co_return co_await Read(command.read());
    case v1::Command::kDescribe:
      co_return Describe(command.describe());
    case v1::Command::kRelease:
      co_return Release(command.release());
    case v1::Command::kSync:
      Sync();
      co_return absl::OkStatus();
    case v1::Command::KIND_NOT_SET:
      break;
  }
  co_return InvalidArgument("the command is empty, or of a kind that this server does not know");
}

Task<absl::Status> Session::Admit(int64_t bytes, Nanoseconds cost) {
  // Replies do not wait for long work.
  if (cost > kMaxShortCost && !outbox_.empty()) {
    const bool sent = co_await outbox_.Flush();
    if (!sent) co_return absl::CancelledError("the client left");
  }
  absl::Status reserved;
  if (patient_) {
    reserved = co_await job_.Reserve(bytes);
  } else {
    reserved = job_.account()->Reserve(bytes);
  }
  patient_ = !absl::IsUnavailable(reserved);
  CO_RETURN_IF_ERROR(reserved);
  co_return co_await job_.Compute(cost);
}

Task<absl::Status> Session::Put(const v1::Command::Put& put) {
  CO_RETURN_IF_ERROR(ids_.CheckFree(put.id()));
  const absl::StatusOr<TensorSummary> summary = InspectTensor(put.tensor(), *payloads_);
  if (!summary.ok()) co_return AboutId(summary.status(), put.id());
  const absl::Status admitted = co_await Admit(summary->footprint, CopyCost(summary->footprint));
  if (!admitted.ok()) co_return AboutId(admitted, put.id());
  absl::StatusOr<Tensor> tensor =
      DecodeTensor(put.tensor(), *payloads_, job_.account(), &job_.environment());
  if (!tensor.ok()) co_return AboutId(tensor.status(), put.id());
  co_return ids_.Store(put.id(), *std::move(tensor));
}

Task<absl::Status> Session::Allocate(const v1::Command::Allocate& allocate) {
  const uint64_t id = allocate.id();
  CO_RETURN_IF_ERROR(ids_.CheckFree(id));
  const absl::StatusOr<TensorSpec> spec = DecodeSpec(allocate.dtype(), allocate.shape());
  if (!spec.ok()) co_return AboutId(spec.status(), id);
  const Nanoseconds cost = spec->dtype == DType::kString ? CopyCost(spec->bytes()) : 0;
  const absl::Status admitted = co_await Admit(Buffer::Footprint(spec->bytes()), cost);
  if (!admitted.ok()) co_return AboutId(admitted, id);
  CO_ASSIGN_OR_RETURN(TensorAssembler made, TensorAssembler::Make(*spec, job_.account()));
  auto owned = std::make_unique<TensorAssembler>(std::move(made));
  TensorAssembler& upload = *owned;
  CO_RETURN_IF_ERROR(ids_.Store(id, std::move(owned)));
  co_return FinishIfComplete(id, upload);
}

Task<absl::Status> Session::Write(const v1::Command::Write& write) {
  CO_ASSIGN_OR_RETURN(TensorAssembler* const upload, ids_.FindUpload(write.id()));
  const int64_t bytes = payloads_->Resolve(write.values().tensor_content()).remaining() +
                        static_cast<int64_t>(write.values().ByteSizeLong());
  CO_RETURN_IF_ERROR(co_await job_.Compute(CopyCost(bytes)));
  const absl::Status appended =
      upload->Append(write.offset(), write.values(), *payloads_, &job_.environment());
  if (!appended.ok()) co_return AboutId(appended, write.id());
  co_return FinishIfComplete(write.id(), *upload);
}

absl::Status Session::FinishIfComplete(uint64_t id, TensorAssembler& upload) {
  if (!upload.complete()) return absl::OkStatus();
  absl::StatusOr<Tensor> tensor = std::move(upload).Finish();
  if (!tensor.ok()) {
    ids_.Replace(id, tensor.status());
    return AboutId(tensor.status(), id);
  }
  ids_.Replace(id, *std::move(tensor));
  return absl::OkStatus();
}

Task<absl::StatusOr<Callable>> Session::Resolve(const v1::Command::Call& call, Runs runs) {
  const absl::InlinedVector<std::string_view, 4> names(call.input_names().begin(),
                                                       call.input_names().end());
  if (call.has_kernel()) {
    CO_ASSIGN_OR_RETURN(const Kernel* kernel, backend_.registry.Find(call.kernel()));
    co_return Callable::OfKernel(*kernel, DecodeAttrs(call.attrs()), names, runs, job_);
  }
  if (!call.attrs().fields().empty()) co_return InvalidArgument("only a kernel takes attrs");
  if (call.has_model()) {
    CO_ASSIGN_OR_RETURN(auto model, co_await backend_.models.Await(job_, call.model()));
    co_return Callable::OfModel(std::move(model), names);
  }
  if (!call.has_graph()) co_return InvalidArgument("a call needs a kernel, a graph or a model");
  co_return co_await Callable::OfGraph(call.graph(), *payloads_, names, runs, backend_.registry,
                                       backend_.models, job_);
}

Task<absl::Status> Session::Prepare(const v1::Command::Prepare& prepare) {
  CO_RETURN_IF_ERROR(ids_.CheckFree(prepare.id()));
  auto prepared = std::make_unique<IdTable::Prepared>();
  CO_ASSIGN_OR_RETURN(prepared->callable, co_await Resolve(prepare.call(), Runs::kOften));
  const int64_t bytes = kPreparedBytes +
                        static_cast<int64_t>(prepare.call().attrs().SpaceUsedLong()) +
                        prepare.call().input_names_size() * int64_t{sizeof(Parameter)};
  CO_ASSIGN_OR_RETURN(prepared->charge, MemoryCharge::Make(job_.account(), bytes));
  co_return ids_.Store(prepare.id(), std::move(prepared));
}

Task<absl::Status> Session::Run(const v1::Command::Run& run, Ids released_next) {
  for (const uint64_t id : run.outputs()) CO_RETURN_IF_ERROR(ids_.CheckFree(id));
  CO_RETURN_IF_ERROR(CheckDistinct(Span(run.outputs())));
  Callable resolved;
  const Callable* callable = &resolved;
  if (run.has_prepared()) {
    CO_ASSIGN_OR_RETURN(callable, ids_.FindCallable(run.prepared()));
  } else {
    CO_ASSIGN_OR_RETURN(resolved, co_await Resolve(run.call(), Runs::kOnce));
  }
  if (callable->model() != nullptr) {
    job_.meter().Restart();
    job_.meter().CountIn(callable->model()->statistics);
    job_.meter().Enter(Phase::kCompute);
  }
  if (run.inputs_size() != std::ssize(callable->order())) {
    co_return InvalidArgument("inputs needs an id for each of the %d input_names, got %d",
                              callable->order().size(), run.inputs_size());
  }

  absl::InlinedVector<TensorSpec, 4> specs;
  for (const int position : callable->order()) {
    CO_ASSIGN_OR_RETURN(const Tensor* tensor, ids_.FindTensor(run.inputs(position)));
    specs.push_back(tensor->spec());
  }
  CO_ASSIGN_OR_RETURN(const Invocation invocation, co_await callable->Prepare(specs, job_));
  CO_RETURN_IF_ERROR(
      co_await Admit(invocation.PeakBytes(/*inputs_donated=*/false), invocation.cost()));

  Tensors inputs;
  for (const int position : callable->order()) {
    const bool last_use = IsLastUse(Span(run.inputs()), position, released_next);
    inputs.push_back(ids_.Use(run.inputs(position), last_use));
  }
  CO_ASSIGN_OR_RETURN(Tensors outputs, co_await callable->Run(invocation, std::span(inputs), job_));
  if (!run.describe()) co_return StoreOutputs(run, std::move(outputs));

  v1::Reply reply = NewReply();
  v1::Reply::Description& description = *reply.mutable_description();
  for (int i = 0; i < std::ssize(outputs); ++i) {
    EncodeSpec(outputs[i].spec(), *description.add_tensors());
    description.add_names(callable->OutputName(i));
  }
  if (callable->model() != nullptr) description.set_model_digest(callable->model()->digest);
  CO_RETURN_IF_ERROR(StoreOutputs(run, std::move(outputs)));
  outbox_.Add(reply);
  co_return absl::OkStatus();
}

// Stores all of them or none.
absl::Status Session::StoreOutputs(const v1::Command::Run& run, Tensors outputs) {
  absl::InlinedVector<uint64_t, 2> ids(run.outputs().begin(), run.outputs().end());
  if (ids.size() > outputs.size()) {
    return InvalidArgument("outputs has %d ids, and the call has %d outputs", ids.size(),
                           outputs.size());
  }
  if (run.consecutive_outputs() && ids.empty()) {
    return InvalidArgument("consecutive_outputs needs a first id in outputs");
  }
  while (run.consecutive_outputs() && ids.size() < outputs.size()) ids.push_back(ids.back() + 1);
  for (size_t i = 0; i < ids.size(); ++i) {
    absl::Status status = ids_.CheckFree(ids[i]);
    if (status.ok()) status = ids_.Store(ids[i], std::move(outputs[i]));
    if (status.ok()) continue;
    for (size_t stored = 0; stored < i; ++stored) ids_.Release(ids[stored]).IgnoreError();
    return status;
  }
  return absl::OkStatus();
}

Task<absl::Status> Session::Read(const v1::Command::Read& read) {
  CO_ASSIGN_OR_RETURN(const Tensor* tensor, ids_.FindTensor(read.id()));
  const Nanoseconds chunk_cost = ChunkCost(*tensor, read.encoding());
  ChunkWriter chunks(read.encoding());
  chunks.Add("", *tensor);
  while (!chunks.done() && !outbox_.broken()) {
    CO_RETURN_IF_ERROR(co_await job_.Compute(chunk_cost));
    outbox_.AddNextChunk(command_number_, chunks);
    if (outbox_.full()) co_await outbox_.Flush();
  }
  co_return absl::OkStatus();
}

absl::Status Session::Describe(const v1::Command::Describe& describe) {
  if (describe.ids_size() > kMaxDescribedIds) {
    return InvalidArgument("ids may have at most %d entries, got %d", kMaxDescribedIds,
                           describe.ids_size());
  }
  v1::Reply reply = NewReply();
  v1::Reply::Description& description = *reply.mutable_description();
  for (const uint64_t id : describe.ids()) {
    ASSIGN_OR_RETURN(const Tensor* tensor, ids_.FindTensor(id));
    EncodeSpec(tensor->spec(), *description.add_tensors());
  }
  outbox_.Add(reply);
  return absl::OkStatus();
}

absl::Status Session::Release(const v1::Command::Release& release) {
  absl::Status status;
  for (const uint64_t id : release.ids()) status.Update(ids_.Release(id));
  return status;
}

void Session::Sync() {
  v1::Reply reply = NewReply();
  reply.mutable_synced()->set_tensors(ids_.tensors());
  reply.mutable_synced()->set_bytes(job_.account()->held());
  outbox_.Add(reply);
}

void Session::Fail(const v1::Command& command, const absl::Status& error) {
  v1::Reply reply = NewReply();
  reply.mutable_error()->set_code(static_cast<int>(error.code()));
  reply.mutable_error()->set_message(MessageForCaller(error));
  outbox_.Add(reply);

  // Along a chain of dependent commands only the first failure is kept, so messages do not grow.
  const v1::Command::Run& run = command.run();
  const absl::Status* cause = run.has_prepared() ? ids_.FindError(run.prepared()) : nullptr;
  for (int i = 0; i < run.inputs_size() && cause == nullptr; ++i)
    cause = ids_.FindError(run.inputs(i));
  const absl::Status kept =
      cause != nullptr ? *cause
                       : WithContext(absl::Status(error.code(), reply.error().message()),
                                     absl::StrFormat("command %d failed", command_number_));
  if (command.has_write() && ids_.FindUpload(command.write().id()).ok()) {
    ids_.Replace(command.write().id(), kept);
  }
  for (const uint64_t id : FilledIds(command)) {
    // With no memory even for the error, the id stays unknown, which is an error too.
    if (ids_.CheckFree(id).ok()) ids_.Store(id, kept).IgnoreError();
  }
}

v1::Reply Session::NewReply() const {
  v1::Reply reply;
  reply.set_command(command_number_);
  return reply;
}

}  // namespace tensord
