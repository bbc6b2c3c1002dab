#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/error.hpp"

namespace gpuvigil::slurm {

struct JobRecord {
  bool over = false;  // It has ended, or Slurm no longer knows it.
  std::string user;
  std::string account;
  std::string partition;
  std::optional<std::vector<unsigned>> gpus;  // Slurm's own indexes on this node. None if they are not known.
};

// The text of `scontrol -d show job ID`, for that job and node. A job's name or comment can hold whole lines, so text
// in which a line that we need stands twice is refused.
Result<JobRecord> parse_job_record(std::string_view text, std::string_view id, std::string_view node);

// Runs that command.
Result<JobRecord> ask_for_job(const std::string& id, std::string_view node);

// The ids of the node's running jobs, from squeue. None where that is not installed.
Result<std::vector<std::string>> ask_for_jobs_on(const std::string& node);

}  // namespace gpuvigil::slurm
