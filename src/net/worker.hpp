#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "net/loop.hpp"

namespace gpuvigil::net {

// A thread that does work in order, and hands each result to the loop. Only the loop's thread calls it. Destruction
// finishes the work that is queued, and drops its results.
class Worker {
 public:
  explicit Worker(Loop& loop);
  ~Worker();

  void run(std::function<void()> work, std::function<void()> done = {});

  // `done` gets what `work` returns.
  template <typename Work, typename Done>
  void ask(Work work, Done done) {
    const auto result = std::make_shared<std::optional<decltype(work())>>();
    run([result, work = std::move(work)]() mutable { result->emplace(work()); },
        [result, done = std::move(done)]() mutable { done(std::move(**result)); });
  }

  // Jobs whose `done` is still to come. Callers bound the queue by it.
  size_t backlog() const { return *backlog_; }

 private:
  void serve();

  Loop& loop_;
  std::shared_ptr<size_t> backlog_ = std::make_shared<size_t>(0);
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::pair<std::function<void()>, std::function<void()>>> jobs_;
  bool ending_ = false;
  std::thread thread_;
};

}  // namespace gpuvigil::net
