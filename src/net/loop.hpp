#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

namespace boost::asio {
class io_context;
}

namespace gpuvigil::net {

// An event loop for one thread.
class Loop {
 public:
  // What it came from goes on until it is destroyed.
  using Subscription = std::shared_ptr<void>;

  Loop();
  ~Loop();

  // Until stop().
  void run();
  void stop();

  // Runs it after the work that is ready now. Any thread may call this one.
  void defer(std::function<void()> work);

  // At once, and then at a steady pace. Turns that are missed are not made up.
  [[nodiscard]] Subscription every(double seconds, std::function<void()> work);

  [[nodiscard]] Subscription after(double seconds, std::function<void()> work);

  // Null for a descriptor that cannot be waited on. The caller keeps it.
  [[nodiscard]] Subscription when_readable(int descriptor, std::function<void()> work);

  [[nodiscard]] Subscription on_signals(std::initializer_list<int> signals, std::function<void(int)> work);

  boost::asio::io_context& context() { return *context_; }

 private:
  std::unique_ptr<boost::asio::io_context> context_;
};

}  // namespace gpuvigil::net
