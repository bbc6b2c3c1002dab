#pragma once

#include "store/findings.hpp"
#include "store/stints.hpp"

namespace gpuvigil::store {

inline constexpr int record_days = 28;

inline double start_of_record(double now) { return now - record_days * 86400.0; }

// How one GPU has done in the jobs of the last record_days. A cause on the host's side is not held against it.
struct Offender {
  int64_t jobs = 0;
  int64_t jobs_named = 0;                         // By telemetry.
  int64_t jobs_named_by_timings = 0;              // By nothing but the job's own word.
  std::vector<std::pair<Cause, int64_t>> causes;  // With their numbers of jobs, the commonest first.
  std::optional<double> gpu_hours_lost;           // Of the jobs in which telemetry named it.
  std::optional<StoredFinding> last;
  bool active = false;
  Measures past;
};

// Only jobs of these owners count, if any are given.
Offender record_of(Database& database, const std::string& uuid, const std::optional<std::set<std::string>>& owners,
                   double now);

struct Ranking {
  size_t total = 0;
  std::vector<Offender> worst;
};

// The GPUs that were named, by the filter's cluster and owners, and up to its limit.
Ranking rank_offenders(Database& database, const Filter& filter, double now);

}  // namespace gpuvigil::store
