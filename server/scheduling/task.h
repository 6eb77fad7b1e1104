// Coroutines let a call read top to bottom while it holds no thread as it waits.

#pragma once

#include <atomic>
#include <coroutine>
#include <exception>
#include <optional>
#include <utility>

#include "kernels/core/status_macros.h"

#define CO_RETURN_IF_ERROR(expression)                 \
  do {                                                 \
    absl::Status failure_ = (expression);              \
    if (!failure_.ok()) co_return std::move(failure_); \
  } while (false)

#define CO_ASSIGN_OR_RETURN(target, ...) \
  TENSORD_ASSIGN_OR_LEAVE(co_return, TENSORD_JOIN(result_, __LINE__), target, __VA_ARGS__)

namespace tensord {

// A coroutine that starts when it is awaited, which must happen exactly once.
//
// GCC 12 destroys some temporaries twice in an expression with co_await: give names to arguments
// that have destructors.
template <class T>
class [[nodiscard]] Task {
 public:
  struct promise_type;
  using Handle = std::coroutine_handle<promise_type>;

  // The task and its awaiter race to `met`, and whoever comes second carries on. Unlike symmetric
  // transfer, this keeps the stack flat in unoptimised builds too.
  struct promise_type {
    struct FinalAwaiter : std::suspend_always {
      static void await_suspend(Handle self) noexcept {
        if (self.promise().met.exchange(true)) self.promise().awaiter.resume();
      }
    };

    // An aggregate would be initialized from the coroutine's arguments.
    promise_type() = default;

    Task get_return_object() { return Task(Handle::from_promise(*this)); }
    static std::suspend_always initial_suspend() { return {}; }
    static FinalAwaiter final_suspend() noexcept { return {}; }
    void return_value(T value) { result.emplace(std::move(value)); }
    static void unhandled_exception() { std::terminate(); }

    std::optional<T> result;
    std::coroutine_handle<> awaiter;
    std::atomic<bool> met = false;
  };

  Task(Task&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
  ~Task() {
    if (handle_) handle_.destroy();
  }

  static bool await_ready() { return false; }
  bool await_suspend(std::coroutine_handle<> awaiter) {
    handle_.promise().awaiter = awaiter;
    handle_.resume();
    return !handle_.promise().met.exchange(true);
  }
  T await_resume() { return *std::move(handle_.promise().result); }

 private:
  explicit Task(Handle handle) : handle_(handle) {}

  Handle handle_;
};

// A coroutine that starts at once, and frees itself when it ends.
struct Detached {
  struct promise_type {
    static Detached get_return_object() { return {}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::terminate(); }
  };
};

}  // namespace tensord
