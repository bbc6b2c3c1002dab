#pragma once

#include <cstdint>
#include <optional>

#include "model/workload.hpp"

namespace gpuvigil::sim {

struct Job {
  uint64_t id = 0;
  unsigned user = 0;
  bool at_cap = false;     // It holds its GPUs at their power cap.
  double utilization = 0;  // These are its means.
  double power_share = 0;
  double memory_share = 0;
  double tensor_activity = 0;

  Workload workload() const;
};

// What runs on the node that many seconds after the start, which may be negative. Jobs take 1, 2, 4 or 8 neighbouring
// nodes for 20 to 90 minutes. It is a function of its arguments alone, so nodes agree without talking.
std::optional<Job> job_on(uint64_t seed, unsigned node, unsigned nodes, double seconds);

}  // namespace gpuvigil::sim
