#pragma once

#include "device.hpp"
#include "protocol.hpp"

namespace gpuvigil::probe {

// One request while it is worked on.
class Work {
 public:
  Work(Backend& on, const Request& asked) : backend(on), request(asked) {}

  Backend& backend;
  const Request& request;

  // That of `device=`.
  Device& device() const;
  double seconds(std::optional<double> otherwise = {}) const;

  // How many operations of that length fill the time, within what a queue may be given.
  unsigned batch(double seconds, double seconds_each) const;

  // Call only when the device has just finished something, so that a hung one means silence.
  void progress(double done);

  // Adds to the errors. Only the first are described.
  void found(Word errors, const std::string& text);
  void found(const Tally& tally, std::string_view where);
  Word errors() const { return errors_; }

  // Sends `done`, with the errors.
  void finish(Line done) const;

 private:
  double told_ = backend.now();
  Word errors_ = 0;
  std::string first_error_;
};

// Throws out-of-memory.
Buffer need(Device& device, std::size_t bytes);

// A block, or what fits if memory is short.
Buffer need_block(Device& device);

template <typename Operation>
void queue_timed(Queue& queue, unsigned times, const Operation& operation) {
  queue.start();
  for (unsigned i = 0; i < times; ++i) operation();
  queue.stop();
}

// The seconds that one of them took.
template <typename Operation>
double time_of(Queue& queue, unsigned times, const Operation& operation) {
  queue_timed(queue, times, operation);
  return queue.seconds() / times;
}

void test_memory(Work& work);
void test_bandwidth(Work& work);
void test_product(Work& work);
void test_stress(Work& work);
void test_copy(Work& work);

}  // namespace gpuvigil::probe
