// Models from their files.

#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "server/engine/function.h"
#include "server/formats/surroundings.h"
#include "server/formats/triton/interface.h"
#include "server/scheduling/batcher.h"

namespace tensord {

// One version of a model file. Whoever holds it can finish its call, whatever happens to the file.
struct Model {
  std::string name;
  std::string digest;  // The SHA-256 of the file, in lower-case hexadecimal.
  std::shared_ptr<const Function> function;
  AccountPtr account;                   // What its weights and plans are charged to.
  std::vector<Parameter> outputs = {};  // As the file declares them, or else as they are inferred.
  std::set<std::string> uses = {};      // The models that it runs, itself or through others.
  int64_t version = 1;
  triton::Interface interface = {};
  std::shared_ptr<Batcher> batcher = nullptr;
  std::shared_ptr<Statistics> statistics = nullptr;  // They outlast a reload.
  Clock::duration load_time = {};
};

// Whether a file of this name would be a model by itself, named without its extension.
bool IsModelName(const std::filesystem::path& path);

// Reads `surroundings.file`: a graph or a table if `path` has such an extension, and else ONNX.
absl::StatusOr<Definition> DecodeModel(const std::filesystem::path& path,
                                       const Surroundings& surroundings);

}  // namespace tensord
