#pragma once

#include <chrono>
#include <future>
#include <optional>
#include <system_error>
#include <thread>
#include <utility>

#include "os/clock.hpp"

namespace gpuvigil::os {

// Work that may block for long, such as reading /proc or the disk, on a thread of its own. One runs at a time, so stuck
// ones never pile up. Nothing waits for it at destruction: the work must own all that it uses.
template <typename T>
class Errand {
 public:
  // Until its result is taken.
  bool busy() const { return result_.valid(); }
  double busy_seconds() const {
    const bool running = busy() && result_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
    return running ? Clock::real_uptime() - started_ : 0;
  }

  // False, with nothing done, if it is busy or no thread can be had.
  template <typename Work>
  bool start(Work work) {
    if (busy()) return false;
    std::packaged_task<T()> task(std::move(work));
    auto result = task.get_future();
    try {
      std::thread(std::move(task)).detach();
    } catch (const std::system_error&) {
      return false;
    }
    result_ = std::move(result);
    started_ = Clock::real_uptime();
    return true;
  }

  std::optional<T> take(std::chrono::milliseconds patience = {}) {
    if (!busy() || result_.wait_for(patience) != std::future_status::ready) return std::nullopt;
    return result_.get();
  }

 private:
  std::future<T> result_;
  double started_ = 0;
};

}  // namespace gpuvigil::os
