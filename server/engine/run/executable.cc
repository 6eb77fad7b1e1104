#include "server/engine/run/executable.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "kernels/core/status_macros.h"
#include "server/engine/run/execution.h"

namespace tensord {
namespace {

// Nothing if a fed tensor is too large to be worth remembering.
std::optional<CacheKey> KeyOf(const Stage& stage, std::span<const Tensor> frame) {
  constexpr int64_t kMaxFedBytes = 1024;
  CacheKey key;
  for (const int slot : stage.measured) AppendSpec(frame[slot].spec(), key);
  for (const int slot : stage.fed) {
    if (frame[slot].bytes() > kMaxFedBytes) return std::nullopt;
    AppendElements(frame[slot], key);
  }
  return key;
}

}  // namespace

Executable::Executable(Program program, AccountPtr account)
    : program_(std::move(program)),
      account_(std::move(account)),
      bindings_(program_.stages.size()) {}

std::shared_ptr<const Binding> Executable::Find(size_t stage, std::span<const Tensor> frame) const {
  if (bindings_.empty()) return nullptr;
  const std::optional<CacheKey> key = KeyOf(program_.stages[stage], frame);
  return key ? bindings_[stage].Find(*key) : nullptr;
}

// No lock is held while planning, which may yield to another call of this program.
absl::StatusOr<std::shared_ptr<const Binding>> Executable::Bind(
    size_t stage, std::span<const Tensor> frame, const Environment& environment) const {
  if (std::shared_ptr<const Binding> found = Find(stage, frame)) return found;
  const Environment owner = {environment.pool, environment.cancellation, account_};
  ASSIGN_OR_RETURN(Binding made, Binding::Make(program_, program_.stages[stage], frame,
                                               bindings_.empty() ? environment : owner));
  auto binding = std::make_shared<Binding>(std::move(made));
  if (bindings_.empty() || !binding->bookkeeping.Settle(account_).ok()) return binding;
  if (std::optional<CacheKey> key = KeyOf(program_.stages[stage], frame)) {
    bindings_[stage].Keep(*std::move(key), binding, binding->bookkeeping.bytes());
  }
  return binding;
}

absl::StatusOr<Invocation> Invocation::Of(std::shared_ptr<const Executable> executable,
                                          std::span<const TensorSpec> specs,
                                          const Environment& environment) {
  ASSIGN_OR_RETURN(auto binding, executable->Bind(0, Outlines(specs), environment));
  return Invocation{std::move(executable), std::move(binding)};
}

Nanoseconds Invocation::cost() const {
  return executable->program().stages.size() == 1 ? binding->cost
                                                  : std::numeric_limits<Nanoseconds>::infinity();
}

int64_t Invocation::PeakBytes(bool inputs_donated) const {
  return inputs_donated ? binding->peak_bytes_if_donated : binding->peak_bytes;
}

absl::StatusOr<Tensors> Invocation::Run(const Environment& environment,
                                        std::span<Tensor> inputs) const {
  return Execution(*this, environment, inputs).Finish();
}

Tensors Outlines(std::span<const TensorSpec> specs) {
  Tensors tensors;
  for (const TensorSpec& spec : specs) tensors.emplace_back(spec, nullptr);
  return tensors;
}

}  // namespace tensord
