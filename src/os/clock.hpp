#pragma once

#include <ctime>

namespace gpuvigil::os {

// The machine's clocks, in seconds. A simulation can make them run faster.
class Clock {
 public:
  explicit Clock(double speed = 1) : speed_(speed) {}

  // The clock of the kernel log. It never goes back within a boot.
  double uptime() const { return read(CLOCK_MONOTONIC) + gained(); }
  double unix_time() const { return read(CLOCK_REALTIME) + gained(); }
  double speed() const { return speed_; }

  // For deadlines on real processes.
  static double real_uptime() { return read(CLOCK_MONOTONIC); }

 private:
  static double read(clockid_t clock) {
    timespec now{};
    clock_gettime(clock, &now);
    return static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec) * 1e-9;
  }

  double gained() const { return speed_ == 1 ? 0 : (real_uptime() - began_) * (speed_ - 1); }

  double speed_;
  double began_ = real_uptime();
};

}  // namespace gpuvigil::os
