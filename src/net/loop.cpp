#include "net/loop.hpp"

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <fcntl.h>
#include <unistd.h>

namespace gpuvigil::net {
namespace {

namespace asio = boost::asio;
using Steady = std::chrono::steady_clock;

Steady::duration as_duration(double seconds) {
  return std::chrono::duration_cast<Steady::duration>(std::chrono::duration<double>(seconds));
}

// `arm` starts one wait with the handler that it is given. The waits go on for as long as `state` has an owner.
template <typename State, typename Arm>
void repeat(const std::shared_ptr<State>& state, Arm arm) {
  arm(*state, [weak = std::weak_ptr(state), arm](boost::system::error_code error, auto... results) {
    const auto alive = weak.lock();
    if (error || !alive) return;
    alive->work(results...);
    repeat(alive, arm);
  });
}

template <typename Object, typename Work>
struct Waiter {
  Object object;
  Work work;
};

}  // namespace

Loop::Loop() : context_(std::make_unique<asio::io_context>(1)) {}
Loop::~Loop() = default;

void Loop::run() {
  context_->restart();
  const auto until_stopped = asio::make_work_guard(*context_);
  context_->run();
}

void Loop::stop() { context_->stop(); }

void Loop::defer(std::function<void()> work) { asio::post(*context_, std::move(work)); }

Loop::Subscription Loop::every(double seconds, std::function<void()> work) {
  const auto period = as_duration(seconds);
  using State = Waiter<asio::steady_timer, std::function<void()>>;
  auto state = std::make_shared<State>(State{asio::steady_timer(*context_, Steady::now() - period), std::move(work)});
  repeat(state, [period](State& waiter, auto handler) {
    waiter.object.expires_at(std::max(waiter.object.expiry() + period, Steady::now()));
    waiter.object.async_wait(std::move(handler));
  });
  return state;
}

Loop::Subscription Loop::after(double seconds, std::function<void()> work) {
  auto timer = std::make_shared<asio::steady_timer>(*context_, as_duration(seconds));
  timer->async_wait([weak = std::weak_ptr(timer), work = std::move(work)](boost::system::error_code error) {
    if (!error && !weak.expired()) work();
  });
  return timer;
}

Loop::Subscription Loop::when_readable(int descriptor, std::function<void()> work) {
  using State = Waiter<asio::posix::stream_descriptor, std::function<void()>>;
  auto state = std::make_shared<State>(State{asio::posix::stream_descriptor(*context_), std::move(work)});
  const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
  if (boost::system::error_code error; state->object.assign(copy, error), error) {
    close(copy);
    return nullptr;
  }
  repeat(state, [](State& waiter, auto handler) {
    waiter.object.async_wait(asio::posix::descriptor_base::wait_read, std::move(handler));
  });
  return state;
}

Loop::Subscription Loop::on_signals(std::initializer_list<int> signals, std::function<void(int)> work) {
  using State = Waiter<std::unique_ptr<asio::signal_set>, std::function<void(int)>>;
  auto state = std::make_shared<State>(State{std::make_unique<asio::signal_set>(*context_), std::move(work)});
  for (const int signal : signals) state->object->add(signal);
  repeat(state, [](State& waiter, auto handler) { waiter.object->async_wait(std::move(handler)); });
  return state;
}

}  // namespace gpuvigil::net
