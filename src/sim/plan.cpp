#include "sim/plan.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace gpuvigil::sim {

std::vector<NodePlan> plan_nodes(const FleetPlan& fleet) {
  const size_t digits = std::max<size_t>(3, std::to_string(fleet.nodes).size());
  std::vector<NodePlan> nodes;
  nodes.reserve(fleet.nodes);
  for (unsigned number = 0; number < fleet.nodes; ++number) {
    const bool mig = fleet.nodes - number <= fleet.mig_nodes;
    const GpuKind* kind = &gpu_kinds()[fleet.mixed ? number / 4 % gpu_kinds().size() : 0];
    // Under Kubernetes, jobs take whole nodes in every second eight, unless one of those is under MIG.
    const bool in_groups =
        number / 8 % 2 == 1 && std::min(number / 8 * 8 + 8, fleet.nodes) + fleet.mig_nodes <= fleet.nodes;
    nodes.push_back({fmt::format("{}{:0{}}", fleet.prefix, number + 1, digits),
                     mig && !kind->splits ? &gpu_kind("A100") : kind,
                     mig,
                     {.pods = fleet.kubernetes, .shared = fleet.shared || (fleet.kubernetes && !in_groups) || mig}});
  }
  return nodes;
}

}  // namespace gpuvigil::sim
