#include "net/worker.hpp"

#include <utility>

namespace gpuvigil::net {

Worker::Worker(Loop& loop) : loop_(loop), thread_([this] { serve(); }) {}

Worker::~Worker() {
  {
    const std::lock_guard lock(mutex_);
    ending_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Worker::run(std::function<void()> work, std::function<void()> done) {
  ++*backlog_;
  auto finish = [backlog = std::weak_ptr(backlog_), done = std::move(done)] {
    if (backlog.expired()) return;
    --*backlog.lock();
    if (done) done();
  };
  {
    const std::lock_guard lock(mutex_);
    jobs_.emplace_back(std::move(work), std::move(finish));
  }
  wake_.notify_one();
}

void Worker::serve() {
  while (true) {
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return ending_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    auto [work, done] = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    std::exchange(work, {})();
    loop_.defer(std::move(done));
  }
}

}  // namespace gpuvigil::net
