#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "server/formats/file_bytes.h"
#include "server/formats/mapped_file.h"
#include "server/models/model.h"

namespace tensord {

using FindModel =
    std::function<absl::StatusOr<std::shared_ptr<const Model>>(std::string_view name)>;

// Of at most 64 MiB.
absl::StatusOr<std::string> ReadSmallFile(const std::filesystem::path& path);

// Opens what one attempt to load a model reads, and can tell later whether any of it has changed.
class ModelSources {
 public:
  ModelSources(std::filesystem::path path, FindModel find)
      : path_(std::move(path)), find_(std::move(find)) {}

  absl::StatusOr<std::unique_ptr<FileBytes>> ReadModelFile(const AccountPtr& account);

  // Waits for the model file's digest, which is computed beside the loading. Empty if the file
  // could not be read.
  std::string digest() const { return digest_.valid() ? digest_.get().value_or("") : ""; }

  // `file` must lie in or below the model file's folder. If the model file is a link, `file` may be
  // one into the same place, as in a download cache or a Kubernetes volume.
  absl::StatusOr<Tensor> Weights(std::string_view file, int64_t offset, const TensorSpec& spec,
                                 const AccountPtr& account);

  // As ReadSmallFile, under the same rule as Weights with `neighbour` for the model file.
  absl::StatusOr<std::string> ReadBeside(const std::filesystem::path& neighbour,
                                         std::string_view file);

  // Fails if `user` would then run itself. Adds to what it uses.
  absl::StatusOr<std::shared_ptr<const Function>> Use(std::string_view name, Model& user);

  // Lets go of the open files, but for those that tensors are mapped from.
  void Close() { open_.reset(); }

  bool ModelFileChanged() const { return StampOf(path_) != own_; }
  bool OthersChanged() const;
  void AddOthers(std::set<std::filesystem::path>& files) const;

  // Whether the model file was written so lately that another write might leave no trace.
  bool is_fresh() const { return is_fresh_; }

  // For a model file that has the same bytes as `other` saw.
  void AdoptStamp(const ModelSources& other) {
    own_ = other.own_;
    is_fresh_ = other.is_fresh_;
  }

 private:
  // What changes when a file is written or replaced. Zeros for one that is missing.
  using Stamp = std::array<int64_t, 5>;

  static Stamp StampOf(const std::filesystem::path& path);
  absl::StatusOr<std::filesystem::path> Locate(const std::filesystem::path& neighbour,
                                               const std::filesystem::path& file);
  absl::Status OpenWeights(const std::filesystem::path& file);

  std::filesystem::path path_;
  FindModel find_;
  Stamp own_ = {};
  bool is_fresh_ = false;
  std::shared_future<absl::StatusOr<std::string>> digest_;
  std::map<std::filesystem::path, Stamp> others_;
  std::map<std::string, std::weak_ptr<const Model>, std::less<>> models_;
  std::filesystem::path
      open_name_;  // Only the last file stays open: there may be one for each tensor.
  std::shared_ptr<MappedFile> open_;
};

}  // namespace tensord
