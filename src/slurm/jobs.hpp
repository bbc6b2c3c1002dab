#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "host/processes.hpp"
#include "model/allocations.hpp"
#include "slurm/job_record.hpp"

namespace gpuvigil::slurm {

// Finds the Slurm jobs of this node and their GPUs.
//
// A process is in a job if its cgroup or its descent from root's slurmstepd says so. Slurm is asked once for each job.
// Where it cannot be, the job's environment gives the account, the partition and the GPUs.
class JobTracker {
 public:
  explicit JobTracker(std::filesystem::path root) : root_(std::move(root)) {}

  // It may run scontrol, and so block for seconds. `processes` must be fresh.
  Allocations look(host::ProcessTable& processes, const std::vector<Gpu>& gpus);

  // As of the last look. Empty if it is in none.
  std::string job_of(unsigned pid, const host::ProcessTable& processes) const;

 private:
  struct Job {
    JobRecord record;
    bool from_slurm = false;
    uint64_t asked = 0;          // At which look.
    bool has_step = false;       // A slurmstepd runs for it.
    std::vector<unsigned> pids;  // The users' own.
    std::optional<unsigned> uid;
  };

  void find_daemons(const host::ProcessTable& processes);
  void find_jobs(const host::ProcessTable& processes);
  void find_stepless_jobs(const std::vector<Gpu>& gpus, const Allocations& known);
  void learn(const std::string& id, Job& job, host::ProcessTable& processes);
  void add_holdings(const std::vector<Gpu>& gpus, const host::ProcessTable& processes, Allocations& result);

  std::filesystem::path root_;
  std::map<std::string, Job> jobs_;
  std::map<unsigned, std::string> steps_;       // The job of each slurmstepd.
  std::map<std::string, std::string> folders_;  // The job of each cgroup that is not named by its number.
  std::optional<unsigned> slurmd_;
  std::string node_;
  std::string gres_conf_;
  std::vector<Gpu> numbered_;          // slurmd keeps the numbers of its start when a GPU drops out of NVML.
  std::string refusal_;                // Why scontrol last failed.
  std::vector<std::string> stepless_;  // Jobs that Slurm lists here, and that have no process here.
  std::string unlisted_;               // Why squeue last failed.
  uint64_t list_from_ = 0;
  uint64_t looks_ = 0;
  uint64_t ask_from_ = 0;
};

}  // namespace gpuvigil::slurm
