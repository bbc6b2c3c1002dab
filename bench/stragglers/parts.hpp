#pragma once

#include <cstdint>

// Each prints its tables in Markdown, and returns whether its targets are met.
namespace gpuvigil::bench {

struct Options {
  uint64_t seed = 0;
  bool quick = false;    // A tenth of the jobs, of 128 GPUs at most.
  bool verbose = false;  // A line for each job in which something went wrong.
};

// The simulated noise beside a real log's, and the summaries beside the agent's own.
bool check_generator(const Options& options);

// Faults, healthy jobs, and the baselines on both.
bool measure_accuracy(const Options& options);

// Recall by deficit, sampling period and duration.
bool sweep(const Options& options);

bool measure_speed(const Options& options);

}  // namespace gpuvigil::bench
