#pragma once

#include <string>
#include <vector>

#include "model/gpu.hpp"

namespace gpuvigil {

struct Holding {
  GpuId gpu;
  Workload workload;

  bool operator==(const Holding&) const = default;
};

// What one scheduler has given out on this node.
struct Allocations {
  bool seen = false;    // It runs here, and hands out GPUs.
  std::string problem;  // Why the list may lack something. Empty if it is whole.
  std::vector<Holding> holdings;
};

}  // namespace gpuvigil
