#pragma once

#include <string>
#include <vector>

#include "baselines.hpp"
#include "scenario.hpp"

namespace gpuvigil::bench {

// How one detector did in one job.
struct Score {
  bool found = false;       // It named every culprit.
  size_t false_alarms = 0;  // Sound GPUs and ports that it named, and sound jobs that it called hung.
  size_t false_nodes = 0;   // Sound nodes on which it did.
};

struct Outcome {
  Scenario scenario;
  size_t nodes = 0;
  Score score;
  size_t false_criticals = 0;
  bool right_cause = false;  // Of every culprit, when each was first named.
  bool critical = false;
  bool abstained = false;                // It ended with a "cannot tell".
  bool imbalance = false;                // It had an `info` about the job.
  double delay = never;                  // From the onset until the last culprit was named.
  std::optional<double> estimate_error;  // In points of slowdown.
  double slowdown_percent = 0;
  std::vector<double> judge_seconds;  // Of the thread's CPU time, for each call.
  std::array<Score, baseline_names.size()> baselines;
  std::string remark;  // The first thing that it got wrong.
};

// Feeds a JobWatch as a hub does: each node's summaries every 10 s and out of phase, and a verdict every 5 s.
Outcome run_trial(const Scenario& scenario);

}  // namespace gpuvigil::bench
