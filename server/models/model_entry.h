#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "server/models/layout.h"
#include "server/models/model_file.h"

namespace tensord {

// How things stand with one version of a model, or with an entry that has none.
struct ModelState {
  enum class Kind : uint8_t { kReady, kLoading, kFailed, kUnloaded, kIgnored };

  std::string name;
  std::optional<int64_t> version;
  Kind kind = Kind::kReady;
  std::string reason = "";  // If it is ready, why its file's latest content is not what it serves.
  std::shared_ptr<const Model> model = nullptr;
};

// A file or a folder in a models directory, and the versions of a model that it serves.
class ModelEntry {
 public:
  explicit ModelEntry(std::filesystem::path path) : path_(std::move(path)) {}

  const std::string& name() const { return name_; }
  bool serves() const;

  // Reads the configuration and finds the versions. One counts as removed when two looks in a row
  // miss it, since some editors delete a file to save it.
  void Look();

  // Loads what the last look found, if it has changed. Says whether that gave a new model.
  bool Update(const ModelLoader& loader);

  // An entry that is not enabled serves nothing. Enabling it tries what has failed again.
  void Enable(bool enabled);

  // Logs the failures that are news.
  void Report();

  // By version.
  std::vector<ModelState> States() const;

  // Adds the files beside its own that it reads.
  void AddSources(std::set<std::filesystem::path>& sources) const;

 private:
  absl::Status ReadConfig();
  void DropOutdated();

  const std::filesystem::path path_;
  std::string name_;
  bool enabled_ = true;

  std::optional<std::string> config_text_;
  std::shared_ptr<const inference::ModelConfig> config_;  // Null without a file.
  absl::Status config_status_;
  absl::Status logged_;

  Layout layout_;
  std::set<int64_t> wanted_;
  std::set<int64_t> just_missed_;
  std::map<int64_t, ModelFile> files_;
};

}  // namespace tensord
