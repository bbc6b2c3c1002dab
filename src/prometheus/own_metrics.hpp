#pragma once

#include <string>
#include <vector>

#include "model/collector.hpp"
#include "prometheus/dcgm_metrics.hpp"

namespace gpuvigil::prometheus {

// Of the timings socket.
struct TimingFigures {
  // Lines, by what became of them.
  uint64_t kept = 0;
  uint64_t thinned = 0;
  uint64_t malformed = 0;
  uint64_t over_limit = 0;
  uint64_t strangers = 0;

  uint64_t evictions = 0;
  size_t senders = 0;
};

// What the agent knows of itself.
struct AgentFigures {
  std::string_view version;
  std::vector<CollectorHealth> collectors;
  uint64_t samples = 0;
  uint64_t nvml_calls = 0;
  uint64_t helper_starts = 0;
  size_t stuck_helpers = 0;
  uint64_t recordings = 0;
  TimingFigures timings;
};

// The gpuvigil_ metrics, which docs/metrics.md lists. No flag or counters file changes them.
void write_own_metrics(std::string& out, const Snapshot& now, const AgentFigures& agent);

}  // namespace gpuvigil::prometheus
