#pragma once

#include <atomic>
#include <condition_variable>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "kernels/core/memory_budget.h"
#include "kernels/core/registry.h"
#include "kernels/core/thread_pool.h"
#include "server/models/model.h"
#include "server/models/model_entry.h"
#include "server/scheduling/job.h"
#include "server/scheduling/task.h"

namespace tensord {

// The models of a directory, kept in step with its files by a thread of its own, which looks twice
// a second. If the directory cannot be listed then, the models stay. Thread-safe.
class ModelStore {
 public:
  // Only lists `directory`, and fails if it cannot. With an empty path there are no models.
  static absl::StatusOr<std::unique_ptr<ModelStore>> Open(const std::filesystem::path& directory,
                                                          const Registry& registry,
                                                          ThreadPool& pool, MemoryBudget& budget);
  ~ModelStore();

  // Returns once the files that are there have been tried. Not for a worker of the pool.
  void Start();
  bool started() const { return started_.load(); }

  // With no `version`, the highest that is ready. The error says why there is none: UNAVAILABLE
  // while it loads, and else NOT_FOUND.
  absl::StatusOr<std::shared_ptr<const Model>> Find(std::string_view name,
                                                    std::string_view version = "") const;

  // As Find, but gives no error before the store has started.
  Task<absl::StatusOr<std::shared_ptr<const Model>>> Await(Job& job, std::string_view name,
                                                           std::string_view version = "") const;

  // Sorted by name and version. With a `name`, only its own.
  std::vector<ModelState> States(std::string_view name = "") const;

  // Loads or unloads every version of a model that is in the directory. It stays unloaded until it
  // is loaded so, or its entry is removed.
  Task<absl::Status> Enable(Job& job, std::string name, bool enabled);

 private:
  struct Order {
    std::string name;
    bool enabled;
    std::atomic<bool> done = false;
  };
  using Orders = std::vector<std::shared_ptr<Order>>;

  ModelStore(std::filesystem::path directory, const Registry& registry, ThreadPool& pool,
             MemoryBudget& budget);

  absl::Status Look();
  void Update();
  void Publish();
  void PublishLoaded(const std::filesystem::path& path, const ModelEntry& entry);
  void Watch();

  const std::filesystem::path directory_;
  Cancellation closing_;
  const ModelLoader loader_;
  std::atomic<bool> started_ = false;

  // Only for the thread that loads.
  std::map<std::filesystem::path, ModelEntry> entries_;
  std::map<std::string, std::filesystem::path> owners_;  // The entry that each name stands for.
  std::set<std::filesystem::path> shadowed_;

  mutable std::mutex mutex_;
  std::condition_variable wake_;
  std::map<std::string, std::vector<ModelState>, std::less<>> states_;
  Orders orders_;

  std::thread watcher_;
};

}  // namespace tensord
