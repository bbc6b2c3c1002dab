#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/gpu.hpp"

namespace gpuvigil {

inline constexpr unsigned most_ranks = 1U << 20U;
inline constexpr double longest_step_seconds = 86400;

struct StepTiming {
  uint64_t step = 0;
  double compute_seconds = 0;  // Above zero.
  std::optional<double> wait_seconds;

  bool operator==(const StepTiming&) const = default;
};

// What one rank says of its own steps. It is a user's word, but for the job.
struct RankSteps {
  unsigned rank = 0;
  std::optional<unsigned> stage;
  std::optional<Workload> job;  // Of the process that sent them. None in a file.
  std::optional<GpuId> gpu;
  std::vector<StepTiming> steps;

  bool operator==(const RankSteps&) const = default;
};

}  // namespace gpuvigil
