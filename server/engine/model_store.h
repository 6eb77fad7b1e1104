#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/core/memory_budget.h"
#include "kernels/core/registry.h"
#include "kernels/core/thread_pool.h"
#include "server/engine/function.h"

namespace tensord {

// One version of a model file. Whoever holds it can finish its call, whatever happens to the file.
struct Model {
  std::string name;
  std::string digest;
  std::shared_ptr<const Function> function;  // Constants are folded and long-lived.
};

// The models of a directory, kept in step with its files by a thread of its own. Thread-safe.
class ModelStore {
 public:
  // Returns once the files that are there have been tried. Fails only if `directory` cannot be
  // listed. With an empty path there are no models and no thread.
  static absl::StatusOr<std::unique_ptr<ModelStore>> Open(const std::filesystem::path& directory,
                                                          const Registry& registry,
                                                          ThreadPool& pool, MemoryBudget& budget);
  ~ModelStore();

  absl::StatusOr<std::shared_ptr<const Model>> Find(std::string_view name) const;

  // Sorted by name.
  std::vector<std::shared_ptr<const Model>> List() const;

  // What the loaded models take of the budget.
  int64_t bytes() const;
};

}  // namespace tensord
