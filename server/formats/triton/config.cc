#include "server/formats/triton/config.h"

#include <algorithm>
#include <filesystem>
#include <utility>

#include "absl/strings/match.h"
#include "google/protobuf/io/tokenizer.h"
#include "google/protobuf/text_format.h"
#include "kernels/core/status_macros.h"
#include "kernels/core/utf8.h"

namespace tensord::triton {
namespace {

// The schema leaves these out, so the parser stops at them.
constexpr std::pair<const char*, const char*> kMissingFeatures[] = {
    {"ensemble_scheduling", "ensembles"},
    {"sequence_batching", "sequence state"},
    {"batch_input", "inputs that describe a ragged batch"},
    {"batch_output", "outputs that are cut from a ragged batch"},
    {"model_operations", "libraries of custom operators"},
    {"model_repository_agents", "repository agents"}};

absl::Status Lacks(std::string_view setting, std::string_view feature) {
  return InvalidArgument("it sets %s, and tensord does not support %s", setting, feature);
}

class FirstError final : public google::protobuf::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION < 4022000
  void AddError(int line, int column, const std::string& message) override {
#else
  void RecordError(int line, int column, absl::string_view message) override {
#endif
    for (const auto& [setting, feature] : kMissingFeatures) {
      if (absl::StrContains(message, "named " + Quote(setting)))
        status_.Update(Lacks(setting, feature));
    }
    status_.Update(InvalidArgument("line %d, column %d: %s", line + 1, column + 1,
                                   EscapeUnprintable(Truncate(ToStd(message), 200))));
  }

  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

template <class Port>
absl::Status CheckPlain(const Port& port) {
  if (port.is_shape_tensor()) return Lacks("is_shape_tensor", "TensorRT's shape tensors");
  if (port.is_non_linear_format_io()) return Lacks("is_non_linear_format_io", "TensorRT's layouts");
  return absl::OkStatus();
}

absl::Status CheckSupported(const inference::ModelConfig& config) {
  if (!config.platform().empty() && config.platform() != kPlatform) {
    return InvalidArgument("platform must be %s, got %s", Quote(kPlatform),
                           Quote(config.platform()));
  }
  if (!config.backend().empty() && config.backend() != kBackend) {
    return InvalidArgument("backend must be %s, got %s", Quote(kBackend), Quote(config.backend()));
  }
  if (config.model_transaction_policy().decoupled()) {
    return Lacks("decoupled", "several responses to one request");
  }
  for (const inference::ModelInput& input : config.input()) {
    RETURN_IF_ERROR(CheckPlain(input));
    if (input.allow_ragged_batch()) {
      return Lacks("allow_ragged_batch", "flattened inputs; unequal lengths batch without it");
    }
  }
  for (const inference::ModelOutput& output : config.output()) RETURN_IF_ERROR(CheckPlain(output));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<inference::ModelConfig> ParseConfig(std::string_view text,
                                                   std::string_view model_name) {
  ASSIGN_OR_RETURN(text, SkipByteOrderMark(text));
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  inference::ModelConfig config;
  if (!parser.ParseFromString(std::string(text), &config)) return error.status();
  RETURN_IF_ERROR(CheckSupported(config));
  if (!config.name().empty() && config.name() != model_name) {
    return InvalidArgument("name must be that of the folder, %s, got %s", Quote(model_name),
                           Quote(config.name()));
  }
  if (config.max_batch_size() < 0) {
    return InvalidArgument("max_batch_size must not be negative, got %d", config.max_batch_size());
  }
  const std::string& file = config.default_model_filename();
  if (std::filesystem::path(file).has_parent_path() || file == ".." ||
      file.find('\0') != std::string::npos) {
    return InvalidArgument("default_model_filename must be a file's name, got %s", Quote(file));
  }
  return config;
}

std::set<int64_t> ChooseVersions(const inference::ModelVersionPolicy& policy,
                                 std::set<int64_t> present) {
  if (policy.has_specific()) {
    return {policy.specific().versions().begin(), policy.specific().versions().end()};
  }
  const size_t latest = std::max(policy.latest().num_versions(), 1U);
  while (!policy.has_all() && present.size() > latest) present.erase(present.begin());
  return present;
}

}  // namespace tensord::triton
