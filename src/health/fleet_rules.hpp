#pragma once

#include <string>
#include <vector>

#include "health/rule.hpp"

// The rules that only a hub can apply. They have no `run`, since they judge no observation.
namespace gpuvigil::health {

extern const Rule node_silent_rule;
extern const Rule uuid_conflict_rule;
extern const Rule scheduler_count_rule;

// `why` is what the hub knows of the cause, if anything.
Finding node_silent(std::optional<double> last_seen, bool scraped, const std::string& why);

// `nodes` are all that list the GPU, as "CLUSTER/NAME".
Finding uuid_conflict(const GpuId& gpu, const std::vector<std::string>& nodes);

// `scheduler` is "Slurm" or "Kubernetes". An exporter may be set to leave GPUs out, so a `scraped` node's is no
// warning.
Finding scheduler_count(const std::string& scheduler, unsigned believed, unsigned present, bool scraped);

// A GPU or MIG instance that is in use by its summaries, and has no workload.
struct UnexplainedUse {
  GpuId gpu;
  std::optional<unsigned> gpu_instance;
  bool working = false;  // Otherwise its memory is held.
  std::string reading;   // "utilization_percent: 98".
};

// The hub's busy-without-job. The scheduler can account for `spare` of the uses, and does not say for which.
std::vector<Finding> unscheduled_use(const std::string& scheduler, const std::vector<UnexplainedUse>& uses,
                                     size_t spare);

}  // namespace gpuvigil::health
