#include "server/check.h"

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"
#include "kernels/core/status.h"
#include "kernels/core/utf8.h"
#include "kernels/kernels.h"
#include "server/engine/ir/weight_pool.h"
#include "server/models/model_entry.h"

namespace tensord {
namespace {

void Describe(std::string_view title, std::span<const Parameter> parameters, std::string& text) {
  for (const Parameter& parameter : parameters) {
    const std::string type = std::string(parameter.dtype ? DTypeName(*parameter.dtype) : "any") +
                             (parameter.axes ? parameter.ShapeText() : "");
    absl::StrAppendFormat(&text, "%-6s  %s  %s\n", title, EscapeUnprintable(parameter.name),
                          EscapeUnprintable(type));
  }
}

}  // namespace

absl::StatusOr<std::string> CheckModel(const Options& options) {
  ThreadPool pool(options.limits.workers);
  MemoryBudget budget(options.limits.memory_limit);
  const Cancellation never;
  const FindModel find = [](std::string_view name) {
    return InvalidArgument("it runs the model %s, which only a server can look up", Quote(name));
  };
  std::error_code error;
  ModelEntry entry(std::filesystem::is_directory(options.check, error)
                       ? std::filesystem::canonical(options.check, error)
                       : std::filesystem::path(options.check));
  entry.Look();
  entry.Update({{&AllKernels(), std::make_shared<WeightPool>()}, pool, budget, never, find});
  const std::vector<ModelState> states = entry.States();
  const auto failure = [&](std::string_view reason) {
    return InvalidArgument("%s: %s", Quote(options.check), reason);
  };
  if (states.empty()) return failure("there is no such file");
  for (const ModelState& state : states) {
    if (state.model != nullptr) continue;
    return failure(state.reason.empty() ? "it changed while it was read" : state.reason);
  }
  const Model& model = *states.back().model;
  std::string text;
  Describe("input", model.function->inputs(), text);
  Describe("output", model.outputs, text);
  return text;
}

}  // namespace tensord
