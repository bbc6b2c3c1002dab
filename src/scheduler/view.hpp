#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/observation.hpp"

// What a scheduler believes of its nodes. All of its texts are users' own.
namespace gpuvigil::scheduler {

// What one job or pod has of one node.
struct Allocation {
  Workload workload;
  std::vector<unsigned> indexes;           // Slurm's numbers of the GPUs. Kubernetes does not say which.
  std::map<std::string, unsigned> counts;  // By MIG profile, and under "" the whole GPUs.
  unsigned shares = 0;                     // Shards, MPS and time slices, which are not in `counts`.

  bool operator==(const Allocation&) const = default;
};

struct NodeView {
  std::string scheduler;  // "Slurm" or "Kubernetes".
  std::vector<std::string> partitions;
  std::map<std::string, std::string> labels;  // Slurm's features have the value "true".
  bool drained = false;                       // It takes no new work.
  std::string state;                          // In the scheduler's word.
  std::string reason;
  std::optional<unsigned> gpus;  // Whole, physical ones. None where the scheduler's count is of shares or slices.
  std::vector<Allocation> allocations;
  std::map<std::string, unsigned> offered;  // All that it can hand out, as in Allocation::counts.
  // At most so many GPUs and instances are handed out, also to jobs that the hub may not see. None if that is not
  // known, or if it hands out none at all.
  std::optional<unsigned> held;
  bool may_be_shares = false;  // Nothing rules out that `gpus` counts each GPU several times.
  bool nvml_order = false;     // The operator vouches that Slurm numbers the GPUs as NVML does.

  bool operator==(const NodeView&) const = default;
};

// Completes the workloads that the node itself names, and gives it those that it does not where their GPUs are certain.
void attribute(const NodeView& view, Observation& node);

// The MIG profile that a scheduler's name for a kind of GPU ends in: "1g.10gb" of "nvidia_a100_1g.10gb". Else empty.
std::string profile_in(std::string_view name);

}  // namespace gpuvigil::scheduler
