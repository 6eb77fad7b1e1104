#include "server/scheduling/lookout.h"

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

namespace tensord {
namespace {

class Lookout {
 public:
  Lookout() { std::thread(&Lookout::Run, this).detach(); }

  void Add(Clock::duration period, std::function<bool()> look) {
    const std::lock_guard lock(mutex_);
    duties_.emplace(Clock::now() + period, Duty{period, std::move(look)});
    added_.notify_one();
  }

 private:
  struct Duty {
    Clock::duration period;
    std::function<bool()> look;
  };

  [[noreturn]] void Run() {
    std::unique_lock lock(mutex_);
    while (true) {
      added_.wait(lock, [this] { return !duties_.empty(); });
      const Clock::time_point due = duties_.begin()->first;
      if (Clock::now() < due) {
        added_.wait_until(lock, due);
        continue;
      }
      Duty duty = std::move(duties_.extract(duties_.begin()).mapped());
      lock.unlock();
      if (!duty.look()) Add(duty.period, std::move(duty.look));
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable added_;
  std::multimap<Clock::time_point, Duty> duties_;
};

}  // namespace

void KeepLookout(Clock::duration period, std::function<bool()> look) {
  static auto* const lookout = new Lookout;
  lookout->Add(period, std::move(look));
}

}  // namespace tensord
