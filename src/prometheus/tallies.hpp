#pragma once

#include <array>
#include <map>
#include <vector>

#include "model/history.hpp"

namespace gpuvigil::prometheus {

inline constexpr std::array<std::string_view, 9> clock_event_names{"gpu_idle",    "clocks_setting", "power_cap",
                                                                   "hw_slowdown", "sync_boost",     "sw_thermal",
                                                                   "hw_thermal",  "hw_power_brake", "display_clocks"};

// A count over a sliding window, to within a hundredth of the window.
class Window {
 public:
  void add(double now, double span, uint64_t count);
  uint64_t sum(double now, double span) const;

 private:
  std::vector<std::pair<double, uint64_t>> buckets_;  // When each began.
};

// What the DCGM_EXP_ metrics count.
struct Tallies {
  struct ClockEvent {
    Window samples;
    uint64_t beginnings = 0;
  };
  struct OfGpu {
    std::map<unsigned, Window> xids;
    std::array<ClockEvent, clock_event_names.size()> clock_events;
    uint64_t reasons = 0;
    double sampled = 0;
  };

  double xid_seconds = 300;
  double clock_seconds = 300;
  std::map<PciAddress, OfGpu> gpus;

  // A sample that was added before is not counted again. `xids` are those since the last call.
  void add(const Observation& node, const std::vector<XidCount>& xids);
};

}  // namespace gpuvigil::prometheus
