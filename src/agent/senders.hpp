#pragma once

#include <functional>
#include <map>
#include <set>

#include "host/processes.hpp"

// For whom a process that sends timings may speak. Nothing that it says or can set bears on that.
namespace gpuvigil::agent {

// As the kernel gives it for a socket's other end.
struct Credentials {
  unsigned pid = 0;
  unsigned uid = 0;

  auto operator<=>(const Credentials&) const = default;
};

struct Standing {
  std::optional<Workload> job;
  std::optional<GpuId> gpu;  // Always known where there is no job.
  std::string owner;         // Whose allowance it draws on: the job's, or else its user's.
  size_t gpus = 0;           // How many the owner has here.
};

// One that was looked for and may not speak has no standing.
using Standings = std::map<Credentials, std::optional<Standing>>;

// `gpus` have their processes and all their workloads. `job_of` gives a process's Slurm job, or nothing.
Standings standings_of(const std::set<Credentials>& senders, const std::vector<Gpu>& gpus,
                       const host::ProcessTable& processes, const std::function<std::string(unsigned)>& job_of);

}  // namespace gpuvigil::agent
