#include "server/models/model_store.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <chrono>
#include <system_error>
#include <utility>

#include "kernels/core/spelling.h"
#include "kernels/core/status_macros.h"
#include "server/engine/ir/weight_pool.h"
#include "server/models/layout.h"

namespace tensord {
namespace {

namespace fs = std::filesystem;
using Kind = ModelState::Kind;

// Polling also sees what inotify does not: network file systems, and swapped symbolic links.
constexpr std::chrono::milliseconds kPollPeriod(500);

constexpr char kShadowed[] = "another file has a model of that name";

absl::Status WhyNot(const ModelState& state) {
  if (state.kind == Kind::kLoading)
    return Unavailable("model %s is still loading", Quote(state.name));
  if (state.kind == Kind::kUnloaded)
    return NotFound("model %s has been unloaded", Quote(state.name));
  return NotFound("model %s %s: %s", Quote(state.name),
                  state.kind == Kind::kIgnored ? "is ignored" : "failed to load", state.reason);
}

bool HasModel(std::span<const ModelState> states) {
  return std::ranges::count(states, Kind::kReady, &ModelState::kind) > 0;
}

}  // namespace

absl::StatusOr<std::unique_ptr<ModelStore>> ModelStore::Open(const fs::path& directory,
                                                             const Registry& registry,
                                                             ThreadPool& pool,
                                                             MemoryBudget& budget) {
  std::unique_ptr<ModelStore> store(new ModelStore(directory, registry, pool, budget));
  RETURN_IF_ERROR(store->Look());
  store->Publish();
  return store;
}

ModelStore::ModelStore(fs::path directory, const Registry& registry, ThreadPool& pool,
                       MemoryBudget& budget)
    : directory_(std::move(directory)),
      loader_{{&registry, std::make_shared<WeightPool>()},
              pool,
              budget,
              closing_,
              [this](std::string_view name) { return Find(name); }} {}

ModelStore::~ModelStore() {
  {
    const std::lock_guard lock(mutex_);
    closing_.Cancel();
  }
  wake_.notify_all();
  if (watcher_.joinable()) watcher_.join();
}

void ModelStore::Start() {
  Update();
  started_ = true;
  if (!directory_.empty()) watcher_ = std::thread(&ModelStore::Watch, this);
}

absl::StatusOr<std::shared_ptr<const Model>> ModelStore::Find(std::string_view name,
                                                              std::string_view version) const {
  const std::lock_guard lock(mutex_);
  const auto found = states_.find(name);
  if (found == states_.end()) {
    std::vector<std::string_view> names;
    for (const auto& [known, states] : states_) {
      if (HasModel(states)) names.push_back(known);
    }
    return absl::NotFoundError(UnknownName("model", name, names));
  }
  const ModelState* best = nullptr;
  for (const ModelState& state : found->second) {
    const bool matches =
        version.empty() || !state.version || std::to_string(*state.version) == version;
    if (matches && (best == nullptr || best->model == nullptr || state.model != nullptr))
      best = &state;
  }
  if (best == nullptr)
    return NotFound("model %s serves no version %s", Quote(name), Quote(version));
  if (best->model == nullptr) return WhyNot(*best);
  return best->model;
}

Task<absl::StatusOr<std::shared_ptr<const Model>>> ModelStore::Await(
    Job& job, std::string_view name, std::string_view version) const {
  const auto is_settled = [&] { return started() || Find(name, version).ok(); };
  CO_RETURN_IF_ERROR(co_await job.Until(is_settled));
  co_return Find(name, version);
}

std::vector<ModelState> ModelStore::States(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  if (!name.empty()) {
    const auto found = states_.find(name);
    return found != states_.end() ? found->second : std::vector<ModelState>();
  }
  std::vector<ModelState> all;
  for (const auto& [known, states] : states_) all.insert(all.end(), states.begin(), states.end());
  return all;
}

Task<absl::Status> ModelStore::Enable(Job& job, std::string name, bool enabled) {
  const auto order = std::make_shared<Order>(name, enabled);
  if (!directory_.empty()) {
    {
      const std::lock_guard lock(mutex_);
      orders_.push_back(order);
    }
    wake_.notify_all();
    const auto is_done = [&] { return order->done.load(); };
    CO_RETURN_IF_ERROR(co_await job.Until(is_done));
  }
  if (!enabled) co_return absl::OkStatus();
  CO_RETURN_IF_ERROR(Find(name).status());
  for (const ModelState& state : States(name)) {
    if (!state.reason.empty()) co_return absl::InvalidArgumentError(WhyNot(state).message());
  }
  co_return absl::OkStatus();
}

absl::Status ModelStore::Look() {
  if (directory_.empty()) return absl::OkStatus();
  std::error_code error;
  const std::set<fs::path> seen = ChildrenOf(directory_, error);
  if (error) {
    return absl::ErrnoToStatus(error.value(),
                               "cannot list the models directory " + Quote(directory_.native()));
  }
  for (const fs::path& path : seen) entries_.try_emplace(path, path);
  for (auto& [path, entry] : entries_) entry.Look();
  std::erase_if(entries_, [&](const auto& entry) {
    return !seen.contains(entry.first) && !entry.second.serves();
  });
  return absl::OkStatus();
}

void ModelStore::Update() {
  Publish();
  // A model that runs others follows them, in whatever order the files come.
  bool loaded = true;
  for (size_t round = 0; loaded && round < entries_.size(); ++round) {
    loaded = false;
    for (auto& [path, entry] : entries_) {
      if (!entry.Update(loader_)) continue;
      loaded = true;
      PublishLoaded(path, entry);  // Frees the old version before the next file loads.
    }
  }
  Publish();
  for (auto& [path, entry] : entries_) {
    if (!closing_.cancelled()) entry.Report();
  }
}

// Of entries that differ only in their extension, the first that serves is used: NAME.binpb before
// NAME.json.
void ModelStore::Publish() {
  std::set<fs::path> sources;
  owners_.clear();
  for (const auto& [path, entry] : entries_) {
    entry.AddSources(sources);
    if (entry.serves()) owners_.emplace(entry.name(), path);
  }
  decltype(states_) states;
  std::set<fs::path> shadowed;
  for (const auto& [path, entry] : entries_) {
    std::vector<ModelState> own = entry.States();
    std::error_code ignored;
    const fs::path whole = fs::absolute(path, ignored).lexically_normal();
    if (own.empty() || (own[0].kind == Kind::kIgnored && sources.contains(whole))) continue;
    if (owners_.emplace(entry.name(), path).first->second == path) {
      states[entry.name()] = std::move(own);
      continue;
    }
    if (entry.serves()) {
      own = {{.kind = Kind::kIgnored, .reason = kShadowed}};
      shadowed.insert(path);
      if (!shadowed_.contains(path)) {
        spdlog::warn("model file {} is not used, because {}", Quote(path.filename().native()),
                     kShadowed);
      }
    }
    for (ModelState& state : own) state.name = path.filename();
    states.try_emplace(path.filename(), std::move(own));
  }
  shadowed_ = std::move(shadowed);
  for (const auto& [name, before] : states_) {
    if (HasModel(before) && !(states.contains(name) && HasModel(states[name]))) {
      spdlog::info("removed model {}", Quote(name));
    }
  }
  const std::lock_guard lock(mutex_);
  states_.swap(states);
}

// Leaves the other names alone where it can, so that N models load in a time proportional to N.
void ModelStore::PublishLoaded(const fs::path& path, const ModelEntry& entry) {
  const auto owner = owners_.find(entry.name());
  if (owner == owners_.end() || owner->second != path) {
    Publish();
    return;
  }
  std::vector<ModelState> states = entry.States();
  const std::lock_guard lock(mutex_);
  states_[entry.name()].swap(states);
}

void ModelStore::Watch() {
  absl::Status logged;
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait_for(lock, kPollPeriod, [this] { return closing_.cancelled() || !orders_.empty(); });
    if (closing_.cancelled()) return;
    const Orders orders = std::exchange(orders_, {});
    lock.unlock();

    const absl::Status status = Look();
    if (!status.ok() && status != logged) spdlog::error("{}", ToStd(status.message()));
    logged = status;
    for (const auto& order : orders) {
      for (auto& [path, entry] : entries_) {
        if (entry.name() == order->name) entry.Enable(order->enabled);
      }
    }
    if (status.ok()) Update();
    for (const auto& order : orders) order->done = true;
  }
}

}  // namespace tensord
