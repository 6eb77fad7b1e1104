#include "server/models/model_entry.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <system_error>
#include <utility>

#include "kernels/core/status_macros.h"
#include "server/formats/table.h"

namespace tensord {

namespace fs = std::filesystem;
using Kind = ModelState::Kind;

bool ModelEntry::serves() const {
  return std::ranges::any_of(files_,
                             [](const auto& file) { return file.second.model() != nullptr; });
}

absl::Status ModelEntry::ReadConfig() {
  std::error_code error;
  if (!fs::exists(fs::symlink_status(path_ / triton::kConfigFile, error))) {
    config_text_.reset();
    config_ = nullptr;
    return absl::OkStatus();
  }
  absl::StatusOr<std::string> text = ReadSmallFile(path_ / triton::kConfigFile);
  if (text.ok() && *text == config_text_) return config_status_;
  config_text_ = text.ok() ? std::optional(*text) : std::nullopt;
  auto config = text.ok() ? triton::ParseConfig(*text, name_) : text.status();
  RETURN_IF_ERROR(WithContext(config.status(), triton::kConfigFile));
  config_ = std::make_shared<const inference::ModelConfig>(*std::move(config));
  return absl::OkStatus();
}

void ModelEntry::Look() {
  std::error_code error;
  name_ = IsModelName(path_) && !fs::is_directory(path_, error) ? path_.stem() : path_.filename();
  config_status_ = ReadConfig();
  if (!config_status_.ok()) return;
  const auto& config = config_ != nullptr ? *config_ : inference::ModelConfig::default_instance();
  const Layout before = std::exchange(layout_, FindLayout(path_, config.default_model_filename()));
  just_missed_.clear();
  for (const auto& [version, file] : before.files) {
    if (!layout_.files.contains(version)) just_missed_.insert(version);
  }
  std::set<int64_t> present;
  for (const auto& [version, file] : layout_.files) present.insert(version);
  wanted_ = triton::ChooseVersions(config.version_policy(), std::move(present));
  DropOutdated();
}

// A version that is no longer wanted serves until one that is can.
void ModelEntry::DropOutdated() {
  const auto is_pending = [this](int64_t version) {
    const auto found = files_.find(version);
    return found == files_.end() || found->second.model() == nullptr;
  };
  const bool needs_stand_in = !layout_.files.empty() && std::ranges::all_of(wanted_, is_pending);
  std::erase_if(files_, [&](const auto& file) {
    const int64_t version = file.first;
    return !just_missed_.contains(version) &&
           !(wanted_.contains(version) && layout_.files.contains(version)) &&
           !(needs_stand_in && !is_pending(version));
  });
}

bool ModelEntry::Update(const ModelLoader& loader) {
  if (!enabled_ || !config_status_.ok()) return false;
  bool loaded = false;
  for (const auto& [version, path] : layout_.files) {
    if (!wanted_.contains(version) || loader.cancellation.cancelled()) continue;
    ModelFile& file = files_.try_emplace(version, path_, name_, version).first->second;
    loaded |= file.Update({path, config_, layout_.has_version_folders}, loader);
  }
  DropOutdated();
  return loaded;
}

void ModelEntry::Enable(bool enabled) {
  enabled_ = enabled;
  if (!enabled) files_.clear();
  for (auto& [version, file] : files_) file.ForgetFailure();
}

void ModelEntry::Report() {
  if (std::exchange(logged_, config_status_) != config_status_ && !config_status_.ok()) {
    spdlog::error("cannot load model {}{}: {}", Quote(name_),
                  serves() ? ", so the last good version stays" : "",
                  ToStd(config_status_.message()));
  }
  for (auto& [version, file] : files_) file.Report(serves());
}

std::vector<ModelState> ModelEntry::States() const {
  if (!enabled_) return {{name_, std::nullopt, Kind::kUnloaded, "unloaded"}};
  std::map<std::optional<int64_t>, ModelState> states;
  const auto put = [&](std::optional<int64_t> version, Kind kind, absl::string_view reason) {
    return &(states[version] = {name_, version, kind, std::string(reason)});
  };
  if (config_status_.ok()) {
    for (const int64_t version : wanted_) {
      const bool is_there = layout_.files.contains(version);
      put(version, is_there ? Kind::kLoading : Kind::kFailed,
          is_there ? "" : "version_policy names this version, which has no model file");
    }
  } else {
    put(std::nullopt, Kind::kFailed, config_status_.message());
  }
  for (const auto& [version, file] : files_) {
    if (file.model() == nullptr && file.status().ok()) continue;
    put(version, file.model() != nullptr ? Kind::kReady : Kind::kFailed, file.status().message())
        ->model = file.model();
  }
  if (std::error_code error; states.empty() && fs::is_directory(path_, error)) {
    put(std::nullopt, config_ != nullptr ? Kind::kFailed : Kind::kIgnored,
        "the folder has no VERSION/model.onnx, model.onnx or onnx/model.onnx");
  } else if (states.empty() && !IsModelName(path_) && !IsTableName(path_)) {
    put(std::nullopt, Kind::kIgnored,
        "a model file's name ends in .onnx, .binpb, .pb or .json, and a table's in .npy or "
        ".safetensors");
  }
  std::vector<ModelState> sorted;
  for (auto& [version, state] : states) sorted.push_back(std::move(state));
  return sorted;
}

void ModelEntry::AddSources(std::set<fs::path>& sources) const {
  for (const auto& [version, file] : files_) file.AddSources(sources);
}

}  // namespace tensord
