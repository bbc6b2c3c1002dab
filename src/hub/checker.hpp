#pragma once

#include <stop_token>

#include "hub/call.hpp"
#include "net/worker.hpp"

namespace gpuvigil::hub {

// Judges what a user uploads, one input at a time, by running `gpuvigil check` on it. In a process of its own, no input
// can hold up or crash the hub. Destruction ends the one that runs.
class Checker {
 public:
  static constexpr size_t largest_input = size_t{32} << 20U;
  static constexpr size_t most_inputs = 4;
  static constexpr double seconds_each = 30;
  static constexpr double longest_wait_seconds = (most_inputs + 1) * seconds_each;

  explicit Checker(net::Loop& loop) : worker_(loop) {}
  ~Checker() { stopping_.request_stop(); }

  // Answers the call, later. Throws a Refusal if too many wait.
  void check(const Call& call);

 private:
  std::stop_source stopping_;
  net::Worker worker_;
};

}  // namespace gpuvigil::hub
