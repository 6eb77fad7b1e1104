#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "kernels/core/thread_pool.h"
#include "server/models/model.h"
#include "server/models/model_sources.h"

namespace tensord {

// What loading a model needs.
struct ModelLoader {
  CompileOptions options;
  ThreadPool& pool;
  MemoryBudget& budget;
  const Cancellation& cancellation;
  FindModel find;
};

// The file of one version of a model, and the last good model that it held.
class ModelFile {
 public:
  struct Place {
    bool operator==(const Place& other) const = default;

    std::filesystem::path path;
    std::shared_ptr<const inference::ModelConfig> config;  // May be null.
    bool in_version_folder = false;
  };

  // `entry` is the file itself, or the folder that has all versions.
  ModelFile(std::filesystem::path entry, std::string name, int64_t version)
      : entry_(std::move(entry)), name_(std::move(name)), version_(version) {}

  // Null until a version has loaded.
  const std::shared_ptr<const Model>& model() const { return model_; }

  // Of the last attempt.
  const absl::Status& status() const { return status_; }

  // Loads the file if it has changed, or anything that it refers to. Says whether that gave a new
  // model.
  bool Update(const Place& place, const ModelLoader& loader);

  // Makes the next Update try again, if the last attempt failed.
  void ForgetFailure();

  // Logs the last attempt's failure, if it is news.
  void Report(bool another_serves);

  void AddSources(std::set<std::filesystem::path>& sources) const;

 private:
  absl::StatusOr<Model> Load(std::unique_ptr<FileBytes> file, ModelSources& sources, Model model,
                             const ModelLoader& loader) const;
  absl::Status Configure(Model& model, ModelSources& sources, const Environment& environment) const;

  const std::filesystem::path entry_;
  const std::string name_;
  const int64_t version_;
  const std::shared_ptr<Statistics> statistics_ = std::make_shared<Statistics>();
  Place place_;  // That was tried last.
  std::shared_ptr<const Model> model_;
  std::optional<ModelSources> tried_;  // Unset while the file must be loaded again.
  std::string tried_digest_;
  absl::Status status_;
  absl::Status logged_;
};

}  // namespace tensord
