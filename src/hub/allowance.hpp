#pragma once

#include <algorithm>
#include <cmath>

namespace gpuvigil::hub {

// Lets requests through at a rate, and a few seconds' worth at once.
class Allowance {
 public:
  bool take(double now, double per_second) {
    constexpr double burst_seconds = 5;
    owed_ = std::max(0.0, owed_ - (now - last_) * per_second);
    last_ = now;
    if (owed_ + 1 > per_second * burst_seconds) return false;
    ++owed_;
    return true;
  }

 private:
  double owed_ = 0;
  double last_ = 0;
};

}  // namespace gpuvigil::hub
