#pragma once

#include "store/findings.hpp"
#include "store/stints.hpp"

namespace gpuvigil::store {

// One run of a job: a workload, or the pods of a group that ran together or one after the other without a pause.
struct Run {
  StoredWorkload asked;
  std::vector<StoredWorkload> workloads;
  double began = 0;
  std::optional<double> ended;
  std::vector<Holding> holdings;
  std::vector<Stint> stints;
  std::vector<StoredFinding> findings;  // That hurt it while it ran, newest first.

  // Of stints that are as new as those stored, or newer. Others' are passed over.
  void update(std::vector<Stint> present);
};

// The run that this workload is part of. None if it is not one of these owners'.
std::optional<Run> find_run(Database& database, int64_t workload, const std::optional<std::set<std::string>>& owners);

// The latest workload of each job that `name` can mean, within the filter's cluster and owners. The name's last part
// is a workload's or a group's, and those before it, between slashes, are its name space or its kind.
std::vector<StoredWorkload> find_jobs(Database& database, std::string_view name, const Filter& filter);

}  // namespace gpuvigil::store
