#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "model/workload.hpp"

namespace gpuvigil::sim {

// Each is a Slurm account and a namespace.
enum class Project : uint8_t { vision, language, physics };

struct Job {
  uint64_t id = 0;
  unsigned user = 0;       // It decides the project.
  bool at_cap = false;     // It holds its GPUs at their power cap.
  double utilization = 0;  // These are its means.
  double power_share = 0;
  double memory_share = 0;
  double tensor_activity = 0;

  // Its ranks, in order. A cluster's GPUs are numbered node after node. Slices and idle jobs have none.
  unsigned first_gpu = 0;
  unsigned ranks = 0;

  bool works() const { return utilization > 0; }
  bool sends_timings() const;
  Workload as_slurm_job() const;
  Workload as_pod(bool on_a_slice) const;

  // Its pod on one of its whole nodes.
  Workload as_pod_of_group(unsigned node) const;
};

// How a node's slots, which are its GPUs or its MIG instances, are given out.
struct Schedule {
  bool pods = false;
  bool shared = false;             // To jobs of a few slots, and not the whole node to one.
  std::optional<Project> project;  // Where the node goes whole: to this project's jobs alone.

  // If it is not empty, these jobs run for ever. Each slot has a sign: v, l or p starts a job of that project, as a
  // capital one at the power cap; + adds the slot to the job before; and . leaves it free. A z makes the job before it
  // idle, and a space means nothing.
  std::string_view fixed;

  // Where the node goes whole: if this is above zero, one job has so many neighbouring nodes for ever.
  unsigned lasting_nodes = 0;
};

// Where and when jobs are asked for.
struct Turn {
  uint64_t seed = 0;
  unsigned node = 0;
  unsigned nodes = 0;
  double seconds = 0;  // After the start. It may be negative.
};

// These are functions of their arguments alone, so nodes agree without talking.

// What has the whole node. Jobs take 1, 2, 4 or 8 neighbouring nodes for 20 to 90 minutes.
std::optional<Job> job_on(Turn turn, const Schedule& schedule);

// What has each slot of a shared node. Jobs take 1, 2 or 4 GPUs, or one slice, for as long.
std::vector<std::optional<Job>> jobs_in_slots(Turn turn, std::string_view fixed, size_t slots, bool slices);

}  // namespace gpuvigil::sim
