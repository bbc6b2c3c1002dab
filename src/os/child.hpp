#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <span>
#include <string>

#include "model/error.hpp"
#include "os/files.hpp"

namespace gpuvigil::os {

// A forked process for work that may block for ever in the kernel, and the pipe on which it answers.
//
// The child holds none of our descriptors, so one that cannot be killed keeps no reader of our output waiting.
// Destruction kills it and never blocks. Another thread may hold any lock at the fork, so the work must take none
// but malloc's.
class Child {
 public:
  // `work` runs in the child and gets the pipe. The child exits when it returns.
  static Result<Child> start(const std::function<void(int pipe)>& work);

  Child(Child&& other) noexcept;
  Child& operator=(Child&&) = delete;
  ~Child();

  // Waits until one of the children has output or has ended, or the time is up, and collects what is there.
  static void wait_for_any(std::span<Child* const> children, std::chrono::milliseconds timeout);

  // What has arrived and was not yet removed by the caller.
  std::string& output() { return output_; }
  bool ended() const { return !pipe_; }

 private:
  Child(pid_t pid, Fd pipe) : pid_(pid), pipe_(std::move(pipe)) {}

  pid_t pid_;
  Fd pipe_;
  std::string output_;
};

}  // namespace gpuvigil::os
