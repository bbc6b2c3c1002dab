#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sim/faults.hpp"
#include "sim/plan.hpp"

// The fleet of `gpuvigil up --simulate`, which shows every state of a pool at any time. docs/simulator.md lists them.
namespace gpuvigil::sim::showcase {

inline constexpr uint64_t seed = 136;  // With it the standing faults hurt jobs, and two nodes are idle.
inline constexpr double history_seconds = 3600;

struct Cluster {
  std::string name;
  std::vector<NodePlan> nodes;
};

std::vector<Cluster> clusters();

// All lie in the past.
std::vector<Injection> faults();

// Its projects and pools, as a hub's configuration.
std::string_view definitions();

}  // namespace gpuvigil::sim::showcase
