#pragma once

#include "engine/saved_jobs.hpp"
#include "stragglers/job_watch.hpp"

namespace gpuvigil::engine {

struct JobVerdict {
  std::vector<std::pair<size_t, Finding>> findings;  // Each with its node's place.
  std::vector<std::string> cannot_tell;
  std::vector<size_t> nodes;
  std::vector<Seat> judged;  // Compared with their peers for long enough.
};

// Takes a JobWatch through a job's periods and timings, and cites the input's lines in what it finds. `records` are the
// GPUs' from earlier jobs, and gain this one's.
JobVerdict replay_job(const SavedJob& job, std::span<const SavedNode> nodes, const PeriodLog& log,
                      std::map<Seat, stragglers::Record>& records);

}  // namespace gpuvigil::engine
