#pragma once

#include <string>
#include <vector>

#include "health/rule.hpp"

// The rules that only a hub can apply. They have no `run`, since they judge no observation.
namespace gpuvigil::health {

extern const Rule node_silent_rule;
extern const Rule uuid_conflict_rule;

// `why` is what the hub knows of the cause, if anything.
Finding node_silent(std::optional<double> last_seen, bool scraped, const std::string& why);

// `nodes` are all that list the GPU, as "CLUSTER/NAME".
Finding uuid_conflict(const GpuId& gpu, const std::vector<std::string>& nodes);

}  // namespace gpuvigil::health
