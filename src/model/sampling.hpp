#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/timings.hpp"

// What saved input says of when it was taken, and of a job's steps.
namespace gpuvigil {

// What Gpu::sampled counts. Times of the first three kinds run from `time_origin`, since zero means none.
enum class TimeKind : uint8_t {
  assumed,  // The input has no times.
  elapsed,
  time_of_day,
  local,  // A date with no zone, counted as if it were UTC.
  utc,
};

inline constexpr double day_seconds = 86400;
inline constexpr double time_origin = 1000 * day_seconds;

struct Sampling {
  TimeKind kind = TimeKind::assumed;
  std::optional<double> interval;  // In seconds, where the text shows the command.
};

// One rank's rows in a file.
struct SavedRank {
  size_t node = 0;  // Its place among the input's nodes.
  RankSteps timings;
  std::string source;
  std::vector<uint64_t> lines;  // Of each step.
  double thinning = 1;          // How many steps of the file each stands for.
};

// The ranks of one run of a job.
using SavedRun = std::vector<SavedRank>;

}  // namespace gpuvigil
