#include "kernels/core/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <future>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "kernels/core/shape.h"

namespace tensord {
namespace {

// Blocks are small enough to balance the workers, and large enough to hide their bookkeeping.
constexpr Nanoseconds kMinBlockCost = 4e3;
constexpr Nanoseconds kMaxBlockCost = 100e3;
constexpr int kBlocksPerWorker = 4;

// One kernel's loop mostly follows another's within this time, which is less than a wake-up takes.
constexpr std::chrono::microseconds kSpinTime(100);

// A short task that takes longer than this was underestimated, and starts to yield in its turn.
constexpr std::chrono::milliseconds kShortTime(2);
constexpr int kMaxNestedTasks = 4;

absl::Status CancelledStatus() { return absl::CancelledError("the call was cancelled"); }

int64_t ItemsPerBlock(int64_t count, Nanoseconds cost_per_item, Nanoseconds block_cost) {
  const double items = block_cost / std::max(cost_per_item, 1e-3);
  return items >= static_cast<double>(count) ? count
                                             : std::max<int64_t>(1, static_cast<int64_t>(items));
}

// Whether `done` came true within kSpinTime.
template <class Predicate>
bool SpinUntil(Predicate done) {
  const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
  while (!done()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
  }
  return true;
}

// The blocks of one ParallelFor. They are dealt into lanes, and a worker empties its own lane
// before it takes from others, so that consecutive loops find their data in the same core's cache.
class Loop {
 public:
  Loop(int64_t count, int64_t block_items, int workers, const Cancellation& cancellation,
       BlockFunction function)
      : count_(count),
        block_items_(block_items),
        blocks_(CeilDiv(count, block_items)),
        lane_count_(static_cast<int>(std::min<int64_t>({workers, blocks_, kMaxLanes}))),
        cancellation_(cancellation),
        function_(function),
        first_failed_(blocks_) {
    const int64_t per_lane = CeilDiv(blocks_, lane_count_);
    for (int i = 0; i < lane_count_; ++i) {
      lanes_[i].next.store(i * per_lane, std::memory_order_relaxed);
      lanes_[i].end = std::min(blocks_, (i + 1) * per_lane);
    }
  }

  int64_t blocks() const { return blocks_; }
  bool exhausted() const { return exhausted_.load(std::memory_order_relaxed); }

  // Runs one block. False if none is left.
  bool RunBlock(int worker) {
    for (int i = 0; i < lane_count_; ++i) {
      Lane& lane = lanes_[(worker + i) % lane_count_];
      if (lane.next.load(std::memory_order_relaxed) >= lane.end) continue;
      const int64_t block = lane.next.fetch_add(1, std::memory_order_relaxed);
      if (block >= std::min(lane.end, first_failed_.load(std::memory_order_relaxed))) continue;
      if (cancellation_.cancelled()) {
        Fail(-1, CancelledStatus());
        break;
      }
      const int64_t begin = block * block_items_;
      absl::Status status =
          function_(begin, begin + std::min(block_items_, count_ - begin), worker);
      if (!status.ok()) Fail(block, std::move(status));
      return true;
    }
    exhausted_.store(true, std::memory_order_relaxed);
    return false;
  }

  // Requires that no block runs.
  const absl::Status& status() const { return status_; }

  // Workers beside the loop's owner that are in it. Changes under the pool's lock.
  std::atomic<int> helpers = 0;

 private:
  static constexpr int kMaxLanes = 16;

  struct alignas(64) Lane {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  // Earlier blocks still run, so the same failure is reported with any number of workers.
  void Fail(int64_t block, absl::Status status) {
    const std::lock_guard lock(mutex_);
    if (block >= first_failed_.load(std::memory_order_relaxed)) return;
    first_failed_.store(block, std::memory_order_relaxed);
    status_ = std::move(status);
  }

  const int64_t count_;
  const int64_t block_items_;
  const int64_t blocks_;
  const int lane_count_;
  const Cancellation& cancellation_;
  const BlockFunction function_;
  std::atomic<int64_t> first_failed_;
  std::atomic<bool> exhausted_ = false;
  std::mutex mutex_;
  absl::Status status_;
  std::array<Lane, kMaxLanes> lanes_;
};

struct Task {
  uint64_t ticket = 0;
  const Cancellation* cancellation = nullptr;
  std::function<void()> function;
};

struct WorkerState {
  const void* pool = nullptr;
  int index = 0;
  int nested_tasks = 0;

  // Until then the current task counts as short, and does not yield.
  std::chrono::steady_clock::time_point short_until;
};

thread_local WorkerState this_worker;

}  // namespace

class ThreadPool::Impl {
 public:
  explicit Impl(int workers) : size_(std::max(workers, 1)) {
    for (int index = 0; index < size_; ++index) {
      threads_.emplace_back([this, index] { Work(index); });
    }
  }

  ~Impl() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    work_arrived_.notify_all();
    for (std::thread& thread : threads_) thread.join();
  }

  int size() const { return size_; }
  int busy() const { return busy_.load(std::memory_order_relaxed); }
  int queued() const { return queued_.load(std::memory_order_relaxed); }
  bool on_worker() const { return this_worker.pool == this; }

  void Submit(bool is_short, const Cancellation* cancellation, std::function<void()> function) {
    {
      const std::lock_guard lock(mutex_);
      (is_short ? short_ : long_).push_back({next_ticket_++, cancellation, std::move(function)});
      CountQueued();
      arrivals_.fetch_add(1, std::memory_order_relaxed);
    }
    work_arrived_.notify_one();
  }

  void ExpediteCancelled() {
    const std::lock_guard lock(mutex_);
    const auto cancelled = std::stable_partition(long_.begin(), long_.end(), [](const Task& task) {
      return task.cancellation == nullptr || !task.cancellation->cancelled();
    });
    std::move(cancelled, long_.end(), std::back_inserter(short_));
    long_.erase(cancelled, long_.end());
    CountQueued();
  }

  void Yield() {
    int turns = queued_short_.load(std::memory_order_relaxed);
    if (turns == 0 || !on_worker() || busy() < size_) return;
    if (this_worker.nested_tasks >= kMaxNestedTasks) return;
    if (std::chrono::steady_clock::now() < this_worker.short_until) return;
    // Only as many as wait now, so that a stream of short tasks cannot starve the long one.
    std::unique_lock lock(mutex_);
    for (; turns > 0 && !short_.empty(); --turns) RunFront(short_, lock);
  }

  bool WorthSharing(Nanoseconds cost) const {
    const bool spinner = spinning_.load(std::memory_order_relaxed) > 0;
    return size_ > 1 && on_worker() && cost >= (spinner ? 2 * kMinBlockCost : 2 * kHandOverCost);
  }

  absl::Status Share(Loop& loop) {
    std::unique_lock lock(mutex_);
    loops_.push_back(&loop);
    arrivals_.fetch_add(1, std::memory_order_relaxed);
    const int64_t to_wake = std::min<int64_t>(sleeping_, loop.blocks() - 1 - spinning_.load());
    lock.unlock();
    for (int64_t i = 0; i < to_wake; ++i) work_arrived_.notify_one();

    while (loop.RunBlock(this_worker.index)) Yield();

    lock.lock();
    std::erase(loops_, &loop);
    lock.unlock();
    const auto alone = [&loop] { return loop.helpers.load(std::memory_order_acquire) == 0; };
    if (!SpinUntil(alone)) {
      lock.lock();
      helper_left_.wait(lock, alone);
    }
    return loop.status();
  }

 private:
  void Work(int index) {
    this_worker = {.pool = this, .index = index};
    pthread_setname_np(pthread_self(), "tensord-worker");
    std::unique_lock lock(mutex_);
    bool just_helped = false;
    while (true) {
      if (std::deque<Task>* queue = OldestQueue()) {
        ++busy_;
        RunFront(*queue, lock);
        --busy_;
        just_helped = false;
      } else if (Loop* loop = OpenLoop()) {
        Help(*loop, lock);
        just_helped = true;
      } else if (stopping_) {
        return;
      } else if (std::exchange(just_helped, false)) {
        Spin(lock);
      } else {
        ++sleeping_;
        work_arrived_.wait(lock);
        --sleeping_;
        // Whoever woke this worker may have finished its loop alone, and be about to start another.
        just_helped = busy() > 0 && !stopping_ && queued() == 0;
      }
    }
  }

  // Starting a long task does not hold short ones up, because it yields to them.
  std::deque<Task>* OldestQueue() {
    if (long_.empty()) return short_.empty() ? nullptr : &short_;
    return short_.empty() || long_.front().ticket < short_.front().ticket ? &long_ : &short_;
  }

  Loop* OpenLoop() {
    Loop* emptiest = nullptr;
    for (Loop* loop : loops_) {
      if (loop->exhausted()) continue;
      if (emptiest == nullptr || loop->helpers < emptiest->helpers) emptiest = loop;
    }
    return emptiest;
  }

  void RunFront(std::deque<Task>& queue, std::unique_lock<std::mutex>& lock) {
    std::function<void()> function = std::move(queue.front().function);
    queue.pop_front();
    CountQueued();
    lock.unlock();
    const WorkerState outer = this_worker;
    ++this_worker.nested_tasks;
    if (&queue == &short_) this_worker.short_until = std::chrono::steady_clock::now() + kShortTime;
    function();
    function = nullptr;  // What it captured is freed outside the lock.
    this_worker = outer;
    lock.lock();
  }

  // Leaves as soon as a task waits: the loop's owner carries on alone.
  void Help(Loop& loop, std::unique_lock<std::mutex>& lock) {
    ++loop.helpers;
    ++busy_;
    lock.unlock();
    while (queued() == 0 && loop.RunBlock(this_worker.index)) {
    }
    lock.lock();
    --busy_;
    loop.helpers.fetch_sub(1, std::memory_order_release);
    helper_left_.notify_all();
  }

  void Spin(std::unique_lock<std::mutex>& lock) {
    const uint64_t seen = arrivals_.load(std::memory_order_relaxed);
    ++spinning_;
    lock.unlock();
    SpinUntil([&] { return arrivals_.load(std::memory_order_relaxed) != seen || busy() == 0; });
    // The lock is held only briefly, and sleeping on it would undo the spinning.
    if (!SpinUntil([&lock] { return lock.try_lock(); })) lock.lock();
    --spinning_;
  }

  void CountQueued() {
    queued_short_.store(static_cast<int>(short_.size()), std::memory_order_relaxed);
    queued_.store(static_cast<int>(short_.size() + long_.size()), std::memory_order_relaxed);
  }

  const int size_;

  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable helper_left_;
  std::deque<Task> short_;
  std::deque<Task> long_;
  std::vector<Loop*> loops_;
  uint64_t next_ticket_ = 0;
  int sleeping_ = 0;
  bool stopping_ = false;

  // Written under the lock, and read without it as hints.
  std::atomic<int> queued_ = 0;
  std::atomic<int> queued_short_ = 0;
  std::atomic<int> busy_ = 0;
  std::atomic<int> spinning_ = 0;
  std::atomic<uint64_t> arrivals_ = 0;

  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool(int workers) : impl_(std::make_unique<Impl>(workers)) {}
ThreadPool::~ThreadPool() = default;

int ThreadPool::size() const { return impl_->size(); }
int ThreadPool::busy_workers() const { return impl_->busy(); }
int ThreadPool::queued_tasks() const { return impl_->queued(); }
void ThreadPool::ExpediteCancelled() { impl_->ExpediteCancelled(); }
void ThreadPool::Yield() { impl_->Yield(); }

void ThreadPool::Submit(Nanoseconds cost, const Cancellation* cancellation,
                        std::function<void()> task) {
  const bool cancelled = cancellation != nullptr && cancellation->cancelled();
  impl_->Submit(cost <= kMaxShortCost || cancelled, cancellation, std::move(task));
}

void ThreadPool::Run(absl::FunctionRef<void()> task) {
  if (impl_->on_worker()) {
    task();
    return;
  }
  const auto done = std::make_shared<std::promise<void>>();
  std::future<void> finished = done->get_future();
  impl_->Submit(/*is_short=*/false, nullptr, [task, done] {
    task();
    done->set_value();
  });
  finished.wait();
}

absl::Status ThreadPool::ParallelFor(int64_t count, Nanoseconds cost_per_item,
                                     const Cancellation& cancellation, BlockFunction block) {
  const Nanoseconds cost = static_cast<double>(count) * cost_per_item;
  if (count < 2 || !impl_->WorthSharing(cost)) {
    return SerialFor(count, cost_per_item, cancellation, block);
  }
  const Nanoseconds block_cost =
      std::clamp(cost / (kBlocksPerWorker * size()), kMinBlockCost, kMaxBlockCost);
  Loop loop(count, ItemsPerBlock(count, cost_per_item, block_cost), size(), cancellation, block);
  return impl_->Share(loop);
}

absl::Status ThreadPool::SerialFor(int64_t count, Nanoseconds cost_per_item,
                                   const Cancellation& cancellation, BlockFunction block) {
  const int64_t block_items = ItemsPerBlock(count, cost_per_item, kMaxBlockCost);
  const int slot = impl_->on_worker() ? this_worker.index : 0;
  for (int64_t begin = 0; begin < count;) {
    if (cancellation.cancelled()) return CancelledStatus();
    const int64_t end = begin + std::min(block_items, count - begin);
    if (absl::Status status = block(begin, end, slot); !status.ok()) return status;
    begin = end;
    impl_->Yield();
  }
  return absl::OkStatus();
}

}  // namespace tensord
