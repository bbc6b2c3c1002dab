#pragma once

#include <map>
#include <optional>

#include "nvml/device.hpp"

namespace gpuvigil::nvml {

// SM, tensor and DRAM activity of a GPU and of its MIG instances, through GPM. Each figure is the mean since the call
// before, so the first call gives none. A GPU before Hopper has them as `unsupported`.
class Profiler {
 public:
  void read(DeviceReader& reader);

  // Asks again whether the GPU has GPM.
  void reconsider() { support_.reset(); }

 private:
  struct Pair {
    GpmSample earlier = nullptr;
    GpmSample later = nullptr;
    bool primed = false;  // `earlier` holds a sample.
    std::map<Field, double> activity;
  };

  // False where there is nothing to compare with yet. A failure is in each metric's code.
  static bool measure(DeviceReader& reader, Pair& pair, std::optional<unsigned> instance, GpmMetrics& result);
  void read_instances(DeviceReader& reader, bool due);

  std::optional<Code> support_;
  double measured_ = 0;
  Pair whole_;
  std::map<unsigned, Pair> instances_;  // By GPU instance.
};

}  // namespace gpuvigil::nvml
